"""Hot spots on a map: where have many reports come from in the last hour?"""

import numpy as np

from incdbscan import IncrementalDBSCAN, SlidingWindow

rng = np.random.default_rng(0)
times = np.datetime64("2026-06-01T18:00") + np.arange(0, 4 * 3600, 12).astype("timedelta64[s]")
places = rng.uniform((52.45, 13.25), (52.58, 13.55), (len(times), 2))  # all over Berlin
places[300:500:4] = rng.normal((52.5163, 13.3777), 0.0005, (50, 2))  # a crowd, from 19:00 to 19:40

model = IncrementalDBSCAN(eps=200, min_samples=8, metric="geo")
window = SlidingWindow(model, duration=np.timedelta64(1, "h"))

for start in range(0, len(times), 50):
    batch = slice(start, start + 50)
    for event in window.push(places[batch], times=times[batch]).cluster_events:
        print(f"{times[batch][event.step]}: hot spot {event.label} {event.kind}")
        if cluster := model.clusters().get(event.label):
            print(f"  around {cluster.centroid.round(3)}")
