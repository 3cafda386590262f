"""Moving vessels: which are close together right now? Inserting a live id moves it."""

from incdbscan import IncrementalDBSCAN

model = IncrementalDBSCAN(eps=200, min_samples=3, metric="geo")
model.insert([(40.6500, -74.0500), (40.6505, -74.0505)], ids=["tanker", "barge"])

for minute in range(10):
    latitude = 40.6420 + 0.002 * minute  # the tug passes by, northwards
    for change in model.insert_one((latitude, -74.0502), id="tug"):
        print(f"minute {minute}: {change.id} is {change.new_role.name.lower()}, label {change.new_label}")
