"""The rules of the clustering, applied from scratch after every step. It shares no code with the engine."""

from collections import Counter

import numpy as np

ABSENT, NOISE, BORDER, CORE = range(4)
EARTH_RADIUS = 6_371_008.8


def pairwise(rows, others, metric, p=None):
    """Distances between each row and each of the others, in the unit of eps."""
    if callable(metric):
        return np.array([[metric(a, b) for b in others] for a in rows]).reshape(len(rows), len(others))
    if metric in ("geo", "haversine"):
        a, b = (np.radians(X) if metric == "geo" else X for X in (rows[:, None], others[None]))
        sines = np.sin((a - b) / 2) ** 2
        haversine = sines[..., 0] + np.cos(a[..., 0]) * np.cos(b[..., 0]) * sines[..., 1]
        return 2 * np.arcsin(np.sqrt(haversine.clip(0, 1))) * (EARTH_RADIUS if metric == "geo" else 1)
    if metric == "cosine":
        rows, others = (X / np.linalg.norm(X, axis=1, keepdims=True) for X in (rows, others))
    gaps = np.abs(rows[:, None] - others[None])
    if metric == "chebyshev":
        return gaps.max(axis=2)
    exponent = {"manhattan": 1, "minkowski": p}.get(metric, 2)
    total = (gaps**exponent).sum(axis=2)
    return total / 2 if metric == "cosine" else total ** (1 / exponent)


class Oracle:
    def __init__(self, eps, min_samples, metric="euclidean", p=None):
        self.eps, self.min_samples, self.metric, self.p = eps, min_samples, metric, p
        self.live = {}  # id: (coordinates, weight), in order of arrival
        self.arrival, self.arrivals = {}, 0
        self.state = {}  # id: (label, role)
        self.next_label, self.births = 0, {}  # label: the arrivals until then

    def distances(self, X):
        X = np.asarray(X, float)
        points = np.array([x for x, _ in self.live.values()], float).reshape(-1, X.shape[1])
        return pairwise(X, points, self.metric, self.p)

    @property
    def weights(self):
        return np.array([weight for _, weight in self.live.values()], int)

    def counts(self, X):
        return (self.distances(X) <= self.eps) @ self.weights

    def scores(self, X):
        scores = []
        for row in self.distances(X):
            order = np.argsort(row)
            enough = np.cumsum(self.weights[order]) >= self.min_samples
            scores.append(row[order][enough][0] / self.eps if enough.any() else np.inf)
        return scores

    def predict(self, X):
        labels, roles = np.array([self.state[id] for id in self.live] + [(-1, NOISE)]).T
        near = np.where((self.distances(X) <= self.eps) & (roles[:-1] == CORE), self.distances(X), np.inf)
        return labels[np.c_[near, np.full(len(near), 1e300)].argmin(axis=1)]

    def cluster(self):
        """id: (cluster, role), with clusters numbered by their oldest core."""
        if not self.live:
            return {}
        distances = self.distances([x for x, _ in self.live.values()])
        near = distances <= self.eps
        core = near @ self.weights >= self.min_samples
        clusters = np.full(len(core), -1)
        for seed in np.flatnonzero(core):
            number, front = clusters.max() + 1, (np.arange(len(core)) == seed) & (clusters < 0)
            while front.any():
                clusters[front] = number
                front = near[front].any(axis=0) & core & (clusters < 0)
        to_cores = np.where(near & core, distances, np.inf)
        border = ~core & np.isfinite(to_cores.min(axis=1))
        clusters[border] = clusters[to_cores.argmin(axis=1)[border]]
        roles = np.select([core, border], [CORE, BORDER], NOISE)
        return dict(zip(self.live, zip(clusters.tolist(), roles.tolist(), strict=True), strict=True))

    def step(self, inserts=(), deletes=(), number=0):
        """Apply (id, coordinates, weight) rows, and return the changes and the cluster events."""
        for id in deletes:
            self.live.pop(id, None)
        for id, x, weight in inserts:
            self.live.pop(id, None)
            self.live[id] = (x, weight)
            self.arrival[id], self.arrivals = self.arrivals, self.arrivals + 1
        before, clustered = self.state, self.cluster()
        labels, events = self.hand_on(before, clustered)
        self.state = after = {id: (labels[cluster], role) for id, (cluster, role) in clustered.items()}
        changes = []
        for id in sorted(before | after, key=self.arrival.get):
            old, new = before.get(id, (-1, ABSENT)), after.get(id, (-1, ABSENT))
            if old != new:
                changes.append((number, id, old[0], new[0], old[1], new[1]))
        return changes, [(number, *event) for event in sorted(events, key=lambda event: event[1])]

    def hand_on(self, before, after):
        both = [
            (before[id], after[id]) for id in after if id in before and min(before[id][0], after[id][0]) >= 0
        ]
        members = Counter((old[0], new[0]) for old, new in both)
        cores = Counter((old[0], new[0]) for old, new in both if old[1] == new[1] == CORE)
        old_sizes, new_sizes = (Counter(c for c, _ in state.values() if c >= 0) for state in (before, after))
        labels, events = {-1: -1}, []
        for label, cluster in sorted(members, key=lambda pair: (-members[pair], pair)):
            if cluster not in labels and label not in labels.values():
                labels[cluster] = label
        for cluster in sorted(new_sizes.keys() - labels.keys()):
            labels[cluster], self.next_label = self.next_label, self.next_label + 1
            self.births[labels[cluster]] = self.arrivals
            _, source = min(
                ((-n, old) for (old, new), n in cores.items() if new == cluster), default=(0, None)
            )
            events.append(
                ("born" if source is None else "split", labels[cluster], source, new_sizes[cluster])
            )
        for label in old_sizes.keys() - labels.values():
            _, heir = min(
                ((-n, labels[new]) for (old, new), n in cores.items() if old == label), default=(0, None)
            )
            events.append(("died" if heir is None else "merged", label, heir, old_sizes[label]))
        return labels, events
