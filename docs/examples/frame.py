"""A history in a pandas frame: when did ships gather, and which are together now?"""

import pandas as pd

from incdbscan import Stream

frame = pd.DataFrame({
    "ship": ["tanker", "barge", "ferry", "tug"],
    "time": pd.to_datetime(["2024-03-01 09:00", "2024-03-01 09:02", "2024-03-01 09:03", "2024-03-01 09:05"]),
    "lat": [40.6500, 40.6505, 40.7000, 40.6502],
    "lon": [-74.0500, -74.0505, -74.0100, -74.0502],
})  # fmt: skip

stream = Stream(
    features=["lat", "lon"], metric="geo", eps="200m", min_samples=3, id="ship", time="time", window="15m"
)
records = stream.process(frame).to_arrow().to_pandas()
for cluster in records.query("type == 'cluster'").itertuples():
    print(f"{cluster.time:%H:%M}: cluster {cluster.label} {cluster.kind}")
print(stream.points().to_pandas().groupby("label").id.agg(list).to_dict())
