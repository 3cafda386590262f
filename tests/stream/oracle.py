"""A stream's rules, one event at a time, with DBSCAN redone from scratch at each step.

It shares no code with the library. An event is a dict: x, and maybe id, time, key and delete.
"""

import math
import statistics
from collections import Counter
from datetime import timedelta
from itertools import count

import numpy as np


def expected(events, settings, finish=True):
    """The records, and the positions of the events that are refused."""
    streams, records, refused = {}, [], []
    for position, event in enumerate(events):
        key = event.get("key")
        stream = streams.setdefault(key, Stream(settings, key))
        if stream.accepts(event):
            records += stream.feed(event)
        else:
            refused.append(position)
    for key in sorted(streams) if finish else ():
        records += streams[key].release()
    return records, refused


class Window:
    def __init__(self, span):
        self.span, self.clock, self.live = span, None, {}

    def is_late(self, time):
        return isinstance(self.span, timedelta) and self.clock is not None and time <= self.clock - self.span

    def step(self, point_id, point, time):
        if time is not None:
            self.clock = max(time, self.clock or time)
        self.live.pop(point_id, None)
        if point is not None:
            self.live[point_id] = point, time
        self.live = {name: kept for name, kept in self.live.items() if not self.is_late(kept[1])}
        if isinstance(self.span, int):
            self.live = dict(list(self.live.items())[-self.span :])


class Stream:
    """One key."""

    def __init__(self, settings, key):
        self.settings, self.key = settings, key
        self.door, self.window = Window(settings.window), Window(settings.window)
        self.held, self.values, self.divisors = [], [], None
        if not isinstance(settings.scale, str):
            self.divisors = settings.scale or [1] * len(settings.features)
        self.steps, self.labels, self.episodes = count(), count(), count()
        self.state, self.suspects, self.episode, self.first_time = {}, set(), None, None

    def accepts(self, event):
        if event.get("delete"):
            if event.get("id") not in self.door.live or self.settings.lags > 1:
                return False
        elif not all(map(math.isfinite, event["x"])) or self.door.is_late(event.get("time")):
            return False
        self.door.step(event.get("id"), None if event.get("delete") else event["x"], event.get("time"))
        return True

    def feed(self, event):
        self.held.append(event)
        waits = self.divisors is None and len(self.held) < self.settings.scale_events
        return [] if waits else self.release()

    def release(self):
        if self.divisors is None:
            columns = zip(*(event["x"] for event in self.held if not event.get("delete")), strict=True)
            self.divisors = [divisor(column, self.settings.scale) for column in columns]
        held, self.held = self.held, []
        return [record for event in held for record in self.apply(event)]

    def apply(self, event):
        step = next(self.steps)
        point_id = event.get("id", str(step))
        self.window.step(point_id, self.point(event), event.get("time"))
        time = event.get("time") or self.window.clock
        self.first_time = self.first_time or time
        old, (self.state, clusters) = self.state, self.recluster()
        points = list(point_records(old, self.state, point_id, event.get("delete")))
        alerts = self.alerts(step, time, point_id, points, clusters)
        head = (
            {"step": step} | ({"key": self.key} if self.key else {}) | ({"time": iso(time)} if time else {})
        )
        parts = {"point": points, "cluster": clusters, "alert": alerts}
        return [{"type": name} | head | record for name, part in parts.items() for record in part]

    def point(self, event):
        if event.get("delete"):
            return None
        self.values.append([value / by for value, by in zip(event["x"], self.divisors, strict=True)])
        recent = self.values[-self.settings.lags :]
        return np.ravel(recent) if len(recent) == self.settings.lags else None

    def distances(self):
        points = np.array([point for point, _ in self.window.live.values()])
        return ((points[:, None] - points[None]) ** 2).sum(axis=-1) if len(points) else np.empty((0, 0))

    def recluster(self):
        ids = list(self.window.live)
        groups, cores = dbscan(self.distances(), self.settings.eps, self.settings.min_samples)
        roles = [
            "core" if core else "border" if group >= 0 else "noise"
            for group, core in zip(groups, cores, strict=True)
        ]
        new = dict(zip(ids, zip(groups, roles, strict=True), strict=True))
        labels, events = hand_on_labels(self.state, new, self.labels)
        return {name: (labels.get(group, -1), role) for name, (group, role) in new.items()}, events

    def alerts(self, step, time, point_id, points, clusters):
        warm_up = self.settings.warm_up
        warm = step >= warm_up if isinstance(warm_up, int) else self.window.clock - self.first_time >= warm_up
        raised = []
        if warm and self.state.get(point_id, (0, "absent"))[1] == "noise":
            raised += self.noise_alert(point_id)
        raised += [
            {"kind": "new_cluster", "label": born["label"], "size": born["size"]}
            for born in clusters
            if warm and born["kind"] == "born"
        ]
        settled = [point for point in points if point["id"] in self.suspects and point["role"] != "noise"]
        self.suspects -= {point["id"] for point in settled}
        retracted = [
            {"kind": "retracted", "id": point["id"], "label": point["label"]}
            for point in settled
            if point["role"] != "absent"
        ]
        return self.follow_episode(step, time, raised) + raised + retracted

    def noise_alert(self, point_id):
        nearest = sorted(self.distances()[-1])[self.settings.min_samples - 1 :]
        score = math.sqrt(nearest[0]) / self.settings.eps if nearest else math.inf
        if score < self.settings.min_score:
            return []
        self.suspects.add(point_id)
        return [{"kind": "noise", "id": point_id, "score": score if nearest else None}]

    def follow_episode(self, step, time, raised):
        gap, records = self.settings.episode_gap, []
        now = step if isinstance(gap, int) else self.window.clock
        if self.episode and now - self.last_alert > gap:
            records.append(closing_record(self.number, self.episode))
            self.episode = None
        if raised:
            if not self.episode:
                self.episode, self.number = [], next(self.episodes)
                records.append({"kind": "episode_opened", "episode": self.number})
            self.episode += [(step, time, alert) for alert in raised]
            self.last_alert = now
        return records


def closing_record(number, episode):
    steps, times, alerts = zip(*episode, strict=True)
    peak = max((alert["score"] or math.inf for alert in alerts if "score" in alert), default=math.inf)
    record = {"kind": "episode_closed", "episode": number, "alerts": len(alerts)}
    record |= {"score": None if peak == math.inf else peak, "first_step": steps[0], "last_step": steps[-1]}
    return record | ({"first_time": iso(min(times)), "last_time": iso(max(times))} if times[0] else {})


def dbscan(squared, eps, min_samples):
    """Each point's group, named after its oldest core, or -1; and which points are cores."""
    near = squared <= eps**2
    cores = near.sum(axis=1) >= min_samples
    groups = np.full(len(near), -1)
    for seed in np.flatnonzero(cores):
        frontier = np.arange(len(near)) == seed
        while (frontier := frontier & cores & (groups < 0)).any():
            groups[frontier] = seed
            frontier = near[frontier].any(axis=0)
    for border in np.flatnonzero(~cores & near[:, cores].any(axis=1)):
        groups[border] = groups[np.where(cores, squared[border], np.inf).argmin()]
    return groups.tolist(), cores


def hand_on_labels(old, new, fresh):
    both = [(old[name], new[name]) for name in new if name in old and min(old[name][0], new[name][0]) >= 0]
    members = Counter((before[0], after[0]) for before, after in both)
    cores = Counter((before[0], after[0]) for before, after in both if before[1] == after[1] == "core")
    old_sizes, sizes = (Counter(name for name, _ in state.values() if name >= 0) for state in (old, new))
    labels, events = {}, []
    for label, group in sorted(members, key=lambda pair: (-members[pair], pair)):
        if group not in labels and label not in labels.values():
            labels[group] = label
    for group in sorted(sizes.keys() - labels.keys()):
        labels[group] = next(fresh)
        parents = sorted((-shared, label) for (label, into), shared in cores.items() if into == group)
        events.append(cluster_record(("born", "split"), labels[group], parents, sizes[group]))
    for label in old_sizes.keys() - labels.values():
        heirs = sorted(
            (-shared, labels[group]) for (source, group), shared in cores.items() if source == label
        )
        events.append(cluster_record(("died", "merged"), label, heirs, old_sizes[label]))
    return labels, sorted(events, key=lambda event: event["label"])


def cluster_record(kinds, label, relatives, size):
    other = relatives[0][1] if relatives else None
    return {"kind": kinds[bool(relatives)], "label": label, "other": other, "size": size}


def point_records(old, new, event_id, deleting):
    gone = [name for name in old if name not in new]
    order = [name for name in old if name != event_id or name in gone] + [event_id] * (event_id in new)
    for name in order:
        (old_label, old_role), (label, role) = (state.get(name, (-1, "absent")) for state in (old, new))
        if (old_label, old_role) != (label, role):
            cause = "expire" if name in gone else "neighbour"
            if name == event_id:
                cause = "delete" if deleting else "insert"
            yield {
                "id": name,
                "label": label,
                "role": role,
                "old_label": old_label,
                "old_role": old_role,
                "cause": cause,
            }


def divisor(values, method):
    if len(values) < 2:
        return 1
    lower, _, upper = statistics.quantiles(values, method="inclusive")
    return (method == "robust" and upper - lower) or statistics.pstdev(values) or 1


def iso(time):
    return time.isoformat(timespec="microseconds") + "Z"
