"""Lists of neighbouring groups, so that a delete needs no search where searches are costly.

A count includes only points of linked groups, so every delete reaches the counts that it must lower.
All neighbours of a point that is no core are in linked groups. Between cores, links are made only
while a list is short, which keeps memory linear; both lists are then marked as partial.
"""

from incdbscan.engine.jit import inline, kernel
from incdbscan.engine.kernels.containers import NONE, Stack, give_back, push, take
from incdbscan.engine.kernels.index_state import Links


@inline
def start_list(links: Links, group: int) -> None:
    own = links.lists[group]
    own.first, own.length, own.partial = NONE, 0, False


@kernel
def list_linked(links: Links, group: int, hits: Stack) -> None:
    """The group itself, and those linked to it."""
    hits.size = 0
    push(hits, group)
    link = links.lists[group].first
    while link != NONE:
        push(hits, links.links[link].target)
        link = links.links[link].next


@kernel
def mark_linked(links: Links, group: int) -> None:
    """Until the next call, `is_linked` and `link_once` speak of this group."""
    links.mark += 1
    links.lists[group].mark = links.mark
    link = links.lists[group].first
    while link != NONE:
        links.lists[links.links[link].target].mark = links.mark
        link = links.links[link].next


@inline
def is_linked(links: Links, other: int) -> bool:
    return links.lists[other].mark == links.mark


@inline
def add_link(links: Links, number: int, group: int, target: int) -> None:
    link, own = links.links[number], links.lists[group]
    link.target, link.next, link.previous = target, own.first, NONE
    if own.first != NONE:
        links.links[own.first].previous = number
    own.first = number
    own.length += 1


@kernel
def link_once(links: Links, group: int, other: int) -> None:
    if not is_linked(links, other):
        pair = take(links.pool)
        add_link(links, 2 * pair, group, other)
        add_link(links, 2 * pair + 1, other, group)


@inline
def leave_unlinked(links: Links, group: int, other: int) -> None:
    if not is_linked(links, other):
        links.lists[group].partial = links.lists[other].partial = True


@kernel
def unlink_all(links: Links, group: int) -> None:
    link = links.lists[group].first
    while link != NONE:
        back, theirs = links.links[link ^ 1], links.lists[links.links[link].target]
        if back.previous == NONE:
            theirs.first = back.next
        else:
            links.links[back.previous].next = back.next
        if back.next != NONE:
            links.links[back.next].previous = back.previous
        theirs.length -= 1
        give_back(links.pool, link // 2)
        link = links.links[link].next
