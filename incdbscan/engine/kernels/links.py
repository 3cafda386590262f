"""Lists of neighbouring groups, so that a delete needs no search where searches are costly.

A count includes only points of linked groups, so every delete reaches the counts that it must lower.
All neighbours of a point that is no core are in linked groups. Between cores, links are made only
while a list is short, which keeps memory linear; both lists are then marked as partial.

A list lies in blocks of LANES links, one cache line each. A block's first entry is no link: its `target`
is the last link of the block before.
"""

from incdbscan.engine.jit import LANES, block_of, inline, kernel, lane_of
from incdbscan.engine.kernels.containers import NONE, give_back, push, reserve, take
from incdbscan.engine.kernels.index_state import LinkList, Links
from incdbscan.engine.kernels.slabs import prefetch_slab
from incdbscan.engine.kernels.state import Engine


@inline
def start_list(links: Links, group: int) -> None:
    own = links.lists[group]
    own.last, own.length, own.partial = NONE, 0, False


@inline
def reserve_links(links: Links, count: int) -> bool:
    """Room to link one group to so many others."""
    return reserve(links.pool, count + count // (LANES - 1) + 1)


@inline
def link_before(links: Links, link: int) -> int:
    return link - 1 if lane_of(link) > 1 else links.links[link - 1].target


@kernel
def list_linked(engine: Engine, group: int) -> None:
    """The hits are the group itself, and those linked to it."""
    links, hits = engine.links, engine.hits
    hits.size = 0
    push(hits, group)
    link = links.lists[group].last
    while link != NONE:
        push(hits, links.links[link].target)
        prefetch_slab(engine, engine.space.dimensions, engine.groups[links.links[link].target].start)
        link = link_before(links, link)


@inline
def mark_linked(engine: Engine, group: int) -> None:
    """Until the next call or search of the forest, `is_linked` and `link_once` speak of this group."""
    links = engine.links
    engine.last_visit += 1
    engine.groups[group].visit = engine.last_visit
    link = links.lists[group].last
    while link != NONE:
        engine.groups[links.links[link].target].visit = engine.last_visit
        link = link_before(links, link)


@inline
def is_linked(engine: Engine, other: int) -> bool:
    return engine.groups[other].visit == engine.last_visit


@inline
def append_link(links: Links, own: LinkList, target: int) -> int:
    if own.last == NONE or lane_of(own.last) == LANES - 1:
        start = take(links.pool) * LANES
        links.links[start].target, own.last = own.last, start
    own.last += 1
    own.length += 1
    links.links[own.last].target = target
    return own.last


@kernel
def add_links(links: Links, group: int, other: int) -> None:
    there, back = append_link(links, links.lists[group], other), append_link(links, links.lists[other], group)
    links.links[there].back, links.links[back].back = back, there


@inline
def link_once(engine: Engine, group: int, other: int) -> None:
    if not is_linked(engine, other):
        add_links(engine.links, group, other)


@inline
def leave_unlinked(engine: Engine, group: int, other: int) -> None:
    if not is_linked(engine, other):
        engine.links.lists[group].partial = engine.links.lists[other].partial = True


@inline
def drop_last(links: Links, own: LinkList) -> None:
    if lane_of(own.last) == 1:
        give_back(links.pool, block_of(own.last))
    own.last = link_before(links, own.last)
    own.length -= 1


@kernel
def unlink_all(links: Links, group: int) -> None:
    """In each of the other lists, the last link fills the hole."""
    own = links.lists[group]
    while own.last != NONE:
        hole, theirs = links.links[own.last].back, links.lists[links.links[own.last].target]
        last = links.links[theirs.last]
        links.links[hole].target, links.links[hole].back = last.target, last.back
        links.links[last.back].back = hole
        drop_last(links, theirs)
        drop_last(links, own)
