"""Which source is fastest for the data. The choice never changes any output."""

from dataclasses import dataclass

INDEXES = ("auto", "rtree", "libspatialindex", "brute")
MOST_UNLINKED_DIMENSIONS = 4  # above, keeping links costs less than searching the tree for each delete
FEWEST_BRUTE_DIMENSIONS = 8
SEARCHES_TO_JUDGE = 32
GROWTH_BEFORE_RETRY = 8


@dataclass
class Referee:
    """Weighs the R-tree's counted work against what a matrix product would cost, in nanoseconds a row."""

    dimensions: int
    groups_when_tree_lost: int = 0

    def tree_loses(self, nodes_a_search: float, groups: int, rows_at_once: int) -> bool:
        tree = nodes_a_search * (15 + 5 * self.dimensions)
        # Few rows make the product wait on memory.
        product = groups * (0.5 + self.dimensions * (0.02 + 0.2 / rows_at_once))
        if tree <= 12_000 + 50_000 / rows_at_once + product:
            return False
        self.groups_when_tree_lost = groups
        return True

    def tree_deserves_retry(self, groups: int) -> bool:
        """A tree's cost may grow more slowly than the number of groups; the product's never does."""
        return groups > GROWTH_BEFORE_RETRY * self.groups_when_tree_lost
