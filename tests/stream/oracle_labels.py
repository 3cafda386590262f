"""The oracle's DBSCAN, its rule for handing labels on, the records of both, and outlines."""

from collections import Counter

import numpy as np
from scipy.spatial import ConvexHull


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


def outline(values):
    corners = sorted(set(map(tuple, values.tolist())))
    if len(corners) < 3:
        return (
            {"type": "Point", "coordinates": list(corners[0])}
            if len(corners) == 1
            else {"type": "LineString", "coordinates": list(map(list, corners))}
        )
    ring = [list(corners[at]) for at in ConvexHull(corners).vertices]
    start = ring.index(list(corners[0]))
    return {"type": "Polygon", "coordinates": [ring[start:] + ring[: start + 1]]}
