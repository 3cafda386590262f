"""A stream's rules, one event at a time, with DBSCAN redone from scratch at each step.

It shares no code with the library. An event is a dict: x, and maybe id, time, key, kept and delete.
"""

import math
import statistics
from datetime import datetime, timedelta
from itertools import count
from unittest.mock import ANY

import numpy as np

from tests.stream.oracle_labels import dbscan, hand_on_labels, outline, point_records
from tests.stream.oracle_pager import Pager, elapsed, iso


def expected(events, settings, finish=True):
    """The records, and the refused positions. A pair in `events` is new settings, and if they recluster."""
    streams, records, refused = {}, [], []
    for position, event in enumerate(events):
        if not isinstance(event, dict):
            settings, reclusters = event
            for key in sorted(streams):
                records += streams[key].reconfigure(settings, reclusters)
            continue
        key = event.get("key")
        stream = streams.setdefault(key, Stream(settings, key))
        if stream.accepts(event):
            records += stream.feed(event)
        else:
            refused.append(position)
    for last in (Stream.release, Stream.last_summaries) if finish else ():
        records += [record for key in sorted(streams) for record in last(streams[key])]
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
        self.step, self.labels, self.pager = -1, count(), Pager(settings)
        self.state, self.suspects, self.first_time, self.period = {}, set(), None, None
        self.events = {}  # of each id, its last that made a point, and the step of that
        self.births, self.unannounced, self.changed = {}, set(), set()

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
        self.step += 1
        point_id, point, before = event.get("id", str(self.step)), self.point(event), dict(self.events)
        self.window.step(point_id, point, event.get("time"))
        if point is not None:
            self.events[point_id] = event, self.step
        time = event.get("time") or self.window.clock
        self.first_time = self.first_time or time
        points, clusters = self.follow(before, time, point_id, event.get("delete"))
        alerts = self.alerts(time, point_id if point is not None else None, points, clusters)
        return self.records(time, point=points, cluster=clusters, alert=alerts, summary=self.due_summaries())

    def reconfigure(self, settings, reclusters):
        self.settings, self.pager.settings = settings, settings
        for window in (self.door, self.window):
            window.span = settings.window
            window.step(None, None, None)
        if self.step < 0 or not reclusters:
            return []
        points, clusters = self.follow(self.events, self.window.clock, None, False)
        self.suspects -= {point["id"] for point in points if point["role"] != "noise"}
        self.pager.follow_size(self.now, len(self.state), False)
        return self.records(self.window.clock, point=points, cluster=clusters, summary=self.due_summaries())

    @property
    def now(self):
        return self.step, self.window.clock

    def records(self, time, **parts):
        head = (
            {"step": self.step}
            | ({"key": self.key} if self.key else {})
            | ({"time": iso(time)} if time else {})
        )
        return [{"type": name} | head | record for name, part in parts.items() for record in part]

    def follow(self, events_before, time, point_id, deleting):
        old, (self.state, clusters) = self.state, self.recluster()
        points = [
            record | self.fields(record["id"])
            for record in point_records(old, self.state, point_id, deleting)
        ]
        for cluster in clusters:
            opens, label = cluster["kind"] in ("born", "split"), cluster["label"]
            state, events = (self.state, self.events) if opens else (old, events_before)
            cluster["centroid"] = self.centroid(
                [events[name][0] for name in state if state[name][0] == label]
            )
            if opens:
                self.births[label] = self.now, iso(time) if time else self.step
        self.changed |= {point[side] for point in points for side in ("label", "old_label")}
        self.changed.add(self.state.get(point_id, (-1,))[0])
        return points, clusters

    def fields(self, name):
        kept = self.events[name][0].get("kept", {})
        return (
            {"fields": {field: kept.get(field) for field in self.settings.keep}} if self.settings.keep else {}
        )

    def about(self, name):
        return {
            "id": name,
            "values": dict(zip(self.settings.features, self.events[name][0]["x"], strict=True)),
        } | self.fields(name)

    def centroid(self, events):
        return dict(
            zip(
                self.settings.features,
                np.mean([event["x"] for event in events], axis=0).tolist(),
                strict=True,
            )
        )

    def members(self, label):
        return [name for name in self.state if self.state[name][0] == label]

    def nearest_core(self, point, names):
        cores = [name for name in names if self.state[name][1] == "core"]
        return min(cores, key=lambda name: ((self.window.live[name][0] - point) ** 2).sum(), default=None)

    def example(self, label):
        members = self.members(label)
        return self.nearest_core(sum(self.window.live[name][0] for name in members) / len(members), members)

    def why(self, name):
        point, lags = self.window.live[name][0], self.settings.lags
        if (core := self.nearest_core(point, [other for other in self.state if other != name])) is None:
            return []
        own, usual = (each.reshape(lags, -1)[::-1] for each in (point, self.window.live[core][0]))
        gaps, found = np.abs(own - usual), []
        for at in np.argsort(-gaps.max(axis=0), kind="stable")[:3]:
            lag, by = int(gaps[:, at].argmax()), self.divisors[at]
            entry = {
                "feature": self.settings.features[at],
                "value": own[lag, at] * by,
                "expected": usual[lag, at] * by,
            }
            found += [entry | ({"lag": lag} if lags > 1 else {})] * bool(gaps[lag, at])
        return found

    def is_notable(self, label):
        age = elapsed(self.births[label][0], self.now, self.settings.min_age)
        return age >= self.settings.min_age and len(self.members(label)) >= max(self.settings.min_size, 1)

    def due_summaries(self):
        every = self.settings.summary_span
        period = (
            (self.step + 1) // every
            if isinstance(every, int)
            else (self.window.clock - datetime(1970, 1, 1)) // every
        )
        before, self.period = self.period or 0, period
        return self.summaries() if period != before else []

    def last_summaries(self):
        return self.records(self.window.clock, summary=self.summaries())

    def summaries(self):
        due = [label for label in sorted(self.changed - {-1}) if self.is_notable(label)]
        self.changed -= set(due)
        return list(map(self.summary, due)) if "summaries" in self.settings.emit else []

    def summary(self, label):
        members, example, window = (
            self.members(label),
            self.example(label),
            self.settings.window or self.step + 1,
        )
        events, steps = zip(*map(self.events.get, members), strict=True)
        ages = (
            [self.step - step for step in steps]
            if isinstance(window, int)
            else [self.window.clock - event["time"] for event in events]
        )
        values = np.array([event["x"] for event in events])
        return {
            "label": label,
            "size": len(members),
            "cores": sum(self.state[name][1] == "core" for name in members),
            "centroid": self.centroid(events),
            "bounds": dict(
                zip(self.settings.features, np.c_[values.min(0), values.max(0)].tolist(), strict=True)
            ),
            "since": self.births[label][1],
            "recent": sum(age * 10 < window for age in ages),
            "example": {"id": example} | self.fields(example),
        } | ({"outline": outline(values)} if values.shape[1] == 2 else {})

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

    def alerts(self, time, point_id, points, clusters):
        """`point_id` is None unless the event made a point."""
        warm_up, pager = self.settings.warm_up, self.pager
        warm = (
            self.step >= warm_up
            if isinstance(warm_up, int)
            else self.window.clock - self.first_time >= warm_up
        )
        label, role = self.state.get(point_id, (None, None))
        pager.follow_size(self.now, len(self.state), point_id is not None)
        raised = pager.begin_step(self.now, time, label, role, max(self.births, default=-1) + 1)
        if point_id is not None:
            nearest = sorted(self.distances()[-1])[self.settings.min_samples - 1 :]
            score = math.sqrt(nearest[0]) / self.settings.eps if nearest else math.inf
            raised += self.page(point_id, point_id, pager.outlier(score if role == "noise" else 0, warm))
            if warm and role != "noise" and "surge" in self.settings.page_on:
                raised += self.page(point_id, point_id, pager.offer("surge", self.surge(), math.log(2000)))
            if warm and role == "noise" and score >= self.settings.min_score:
                self.suspects.add(point_id)
                raised.append(
                    {
                        "kind": "noise",
                        "score": score if nearest else None,
                        "why": self.why(point_id),
                        "episode": pager.count_alert(),
                    }
                    | self.about(point_id)
                )
        self.unannounced |= {born["label"] for born in clusters if warm and born["kind"] == "born"}
        for label in filter(self.is_notable, sorted(self.unannounced)):
            raised += self.announce(label, point_id)
        settled = [point for point in points if point["id"] in self.suspects and point["role"] != "noise"]
        self.suspects -= {point["id"] for point in settled}
        return raised + [
            {"kind": "retracted", "label": point["label"], "episode": pager.number} | self.about(point["id"])
            for point in settled
            if point["role"] != "absent"
        ]

    def announce(self, label, point_id):
        self.unannounced.remove(label)
        members = self.members(label)
        subject, pages = point_id if point_id in members else self.example(label), []
        if "new_cluster" in self.settings.page_on and not self.pager.refill:
            pages = self.page(subject, point_id, self.pager.offer("new_cluster", len(members), 1, label))
        alert = {
            "kind": "new_cluster",
            "label": label,
            "size": len(members),
            "episode": self.pager.count_alert(),
        }
        return [
            *pages,
            alert
            | {"centroid": self.centroid([self.events[name][0] for name in members])}
            | self.fields(subject),
        ]

    def page(self, name, point_id, page):
        label = None if self.state[name][0] < 0 else self.state[name][0]
        return (
            [
                page
                | self.about(name)
                | {"label": label, "why": self.why(name) if name == point_id else [], "message": ANY}
            ]
            if page
            else []
        )

    def surge(self):
        near = self.distances()[-1, :-1] <= self.settings.eps**2
        recent = np.array([self.events[name][1] >= self.step - 100 for name in self.state][:-1], bool)
        if not near.any() or (near & recent).sum() <= near.sum() * recent.mean():
            return 0
        parts = [((near & part).sum(), near.sum() * part.mean()) for part in (recent, ~recent)]
        return sum(seen * math.log(seen / by_chance) for seen, by_chance in parts if seen)


def divisor(values, method):
    if len(values) < 2:
        return 1
    lower, _, upper = statistics.quantiles(values, method="inclusive")
    return (method == "robust" and upper - lower) or statistics.pstdev(values) or 1
