"""Which source finds the current key's groups fastest. The choice never changes any output."""

from incdbscan.engine.jit import inline, kernel, shared
from incdbscan.engine.kernels import sources
from incdbscan.engine.kernels.containers import in_use, reserve
from incdbscan.engine.kernels.space import aim_at
from incdbscan.engine.kernels.state import EXTERNAL, FANOUT, LIST, TREE, Engine, current_key

GROWTH_BEFORE_RETRY = 8  # a tree's cost may grow more slowly than the groups; a product's never does
MOST_ROWS_AT_ONCE = 256
MOST_LISTED_POINTS = 64  # a LIST rules nothing out, so each search may read them all


@inline
def tree_loses(engine: Engine) -> bool:
    """Weighs the R-tree's counted work against what a matrix product would cost, in nanoseconds a row."""
    key, dimensions = current_key(engine), engine.space.dimensions
    own_rows = len(engine.batch.places) / dimensions * key.groups / in_use(engine.group_pool)
    rows_at_once = min(max(own_rows, 1.0), MOST_ROWS_AT_ONCE)  # with few rows, a product waits on memory
    tree = key.nodes_searched / key.searches * (15 + 5 * dimensions)
    product = key.groups * (0.5 + dimensions * (0.02 + 0.2 / rows_at_once))
    return tree > 12_000 + 50_000 / rows_at_once + product


@kernel
def change_source(engine: Engine, source: int) -> bool:
    """Move all of the key's groups to another source, or change nothing if there is no room."""
    key = current_key(engine)
    if source == TREE and not reserve(engine.trees.pool, key.groups // (FANOUT // 2 - 2) + FANOUT):
        return False
    sources.find_all(engine)
    for hit in range(engine.hits.size):
        aim_at(engine.space, engine.centres, engine.hits.items[hit])
        sources.deregister(engine, engine.hits.items[hit])
    key.source, key.searches, key.nodes_searched = source, 0, 0
    for hit in range(engine.hits.size):
        number = engine.hits.items[hit]
        group = engine.groups[number]
        aim_at(engine.space, engine.centres, number)
        group.radius, engine.trees.deepest_end = 0.0, 0  # there was no search to start from
        sources.register(engine, number)
        for slot in range(group.start, group.start + group.size):
            aim_at(engine.space, engine.slabs.places, slot)
            sources.cover_probe(engine, number)
    return True


@shared
def choose_source(engine: Engine) -> bool:
    """Call before a row is searched for. Returns False if room ran out."""
    key, model = current_key(engine), engine.cost_model
    if key.source == LIST:
        small = key.groups < model.most_listed and key.size <= MOST_LISTED_POINTS
        return small or change_source(engine, model.first_source)
    if not model.searches_to_judge:
        return True
    if key.source == EXTERNAL:
        return key.groups <= GROWTH_BEFORE_RETRY * key.groups_when_tree_lost or change_source(engine, TREE)
    if key.searches >= model.searches_to_judge:
        if tree_loses(engine):
            key.groups_when_tree_lost = key.groups
            return change_source(engine, EXTERNAL)
        key.searches = key.nodes_searched = 0
    return True
