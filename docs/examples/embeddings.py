"""Embeddings: group texts as they arrive, and ask whether a new one is unusual."""

import numpy as np

from incdbscan import IncrementalDBSCAN

rng = np.random.default_rng(0)
topics = rng.normal(size=(4, 384))


def embed(topic: int, count: int) -> np.ndarray:
    """Stands in for a sentence model: vectors scattered around a topic's direction."""
    return topics[topic] + rng.normal(size=(count, 384)) * 0.4


model = IncrementalDBSCAN(eps=0.2, min_samples=5, metric="cosine")
for topic in range(3):
    model.insert(embed(topic, 100))
print({label: cluster.size for label, cluster in model.clusters().items()})

questions = np.vstack([embed(1, 1), embed(3, 1)])  # a known topic, and a new one
print("labels:", model.predict(questions), "unusual:", model.outlier_scores(questions) > 1)
