"""Small containers for kernels: pools of numbers, stacks, a heap and a sort."""

from incdbscan.engine.jit import Int32, Struct, Table, inline, kernel, part, struct, tail

NONE = -1
FEW_ENTRIES = 32  # up to here, insertion sort beats radix sort
RADIX_BITS = 8
RADIX = 1 << RADIX_BITS


@inline
def row_of(values: Table[float], width: int, row: int) -> Table[float]:
    return part(values, row * width, (row + 1) * width)


@inline
def copy_values(source: Table[float], target: Table[float]) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@struct
class Stack(Struct):
    items: Table[Int32]
    size: int


@inline
def push(stack: Stack, item: int) -> None:
    stack.items[stack.size] = item
    stack.size += 1


@inline
def pop(stack: Stack) -> int:
    stack.size -= 1
    return stack.items[stack.size]


@struct
class Pool(Struct):
    """Hands out the row numbers of some tables. Python grows them once `wanted` passes `capacity`."""

    used: int  # rows from here on were never handed out
    capacity: int
    wanted: int
    returned: Stack


@inline
def reserve(pool: Pool, count: int) -> bool:
    """Whether `count` more rows can be taken. If not, the caller returns to Python and is run again."""
    needed = pool.used - pool.returned.size + count
    if needed > pool.capacity:
        pool.wanted = max(pool.wanted, needed)
    return pool.wanted <= pool.capacity


@inline
def take(pool: Pool) -> int:
    if pool.returned.size:
        return pop(pool.returned)
    pool.used += 1
    return pool.used - 1


@inline
def give_back(pool: Pool, row: int) -> None:
    push(pool.returned, row)


@inline
def in_use(pool: Pool) -> int:
    return pool.used - pool.returned.size


@struct
class Entry(Struct):
    key: int
    item: int


@inline
def put(entries: Table[Entry], index: int, key: int, item: int) -> None:
    entries[index].key = key
    entries[index].item = item


@struct
class Heap(Struct):
    """The entry with the least key is first."""

    entries: Table[Entry]
    size: int


@kernel
def heap_push(heap: Heap, key: int, item: int) -> None:
    heap.size += 1
    rise(heap.entries, heap.size - 1, key, item)


@kernel
def heap_pop(heap: Heap) -> None:
    """Drop the first entry. The hole sinks to the bottom, which takes no unpredictable branch."""
    entries = heap.entries
    heap.size -= 1
    hole = 0
    while 2 * hole + 1 < heap.size:
        child = 2 * hole + 1
        child += entries[child + 1].key < entries[child].key
        put(entries, hole, entries[child].key, entries[child].item)
        hole = child
    rise(entries, hole, entries[heap.size].key, entries[heap.size].item)


@inline
def rise(entries: Table[Entry], hole: int, key: int, item: int) -> None:
    while hole and entries[(hole - 1) >> 1].key > key:
        parent = (hole - 1) >> 1
        put(entries, hole, entries[parent].key, entries[parent].item)
        hole = parent
    put(entries, hole, key, item)


@inline
def room_to_sort(count: int) -> int:
    return count if count <= FEW_ENTRIES else 2 * count + RADIX


@kernel
def sort(entries: Table[Entry], count: int) -> None:
    """Sort stably by key. The table has `room_to_sort(count)` entries."""
    if count > FEW_ENTRIES:
        radix_sort(entries, count)
        return
    for unsorted in range(1, count):
        key, item, hole = entries[unsorted].key, entries[unsorted].item, unsorted
        while hole and entries[hole - 1].key > key:
            put(entries, hole, entries[hole - 1].key, entries[hole - 1].item)
            hole -= 1
        put(entries, hole, key, item)


@kernel
def radix_sort(entries: Table[Entry], count: int) -> None:
    least = most = entries[0].key
    for index in range(count):
        least, most = min(least, entries[index].key), max(most, entries[index].key)
    source, target, starts = entries, tail(entries, count), tail(entries, 2 * count)
    passes = 0
    while passes * RADIX_BITS < 64 and (most - least) >> (passes * RADIX_BITS):
        sort_by_digit(source, target, starts, count, least, passes * RADIX_BITS)
        source, target = target, source
        passes += 1
    if passes & 1:
        for index in range(count):
            put(entries, index, source[index].key, source[index].item)


@inline
def sort_by_digit(
    source: Table[Entry], target: Table[Entry], starts: Table[Entry], count: int, least: int, shift: int
) -> None:
    for digit in range(RADIX):
        starts[digit].key = 0
    for index in range(count):
        starts[(source[index].key - least) >> shift & (RADIX - 1)].key += 1
    total = 0
    for digit in range(RADIX):
        starts[digit].key, total = total, total + starts[digit].key
    for index in range(count):
        start = starts[(source[index].key - least) >> shift & (RADIX - 1)]
        put(target, start.key, source[index].key, source[index].item)
        start.key += 1
