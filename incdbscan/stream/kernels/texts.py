"""Ids and keys as UTF-8 bytes, so that a batch needs no Python string for any of them."""

from incdbscan.engine.jit import Table, UInt8, inline, kernel, part
from incdbscan.engine.kernels.containers import NONE, give_back, reserve, take
from incdbscan.stream.kernels.state import CHUNK_BYTES, StoredText, TextList, TextStore

Text = Table[UInt8]

MULTIPLIER = 0x2545F4914F6CDD1D
DIGIT_ZERO = ord("0")


@inline
def text_at(offsets: Table[int], data: Text, row: int) -> Text:
    """Empty for a column that is absent."""
    return part(data, offsets[row], offsets[row + 1]) if len(offsets) else part(data, 0, 0)


@inline
def hash_text(text: Text, seed: int) -> int:
    for index in range(len(text)):
        seed = (seed ^ text[index]) * MULTIPLIER
        seed ^= seed >> 32
    return seed


@inline
def spell_number(digits: Text, number: int) -> Text:
    start = len(digits)
    while start == len(digits) or number:
        start -= 1
        digits[start], number = DIGIT_ZERO + number % 10, number // 10
    return part(digits, start, len(digits))


@inline
def reserve_list(texts: TextList, count: int, size: int) -> bool:
    return reserve(texts.pool, count) & reserve(texts.byte_pool, size)


@inline
def extend_list(texts: TextList, length: int) -> Text:
    """Append a text of this length, for the caller to fill in."""
    start = texts.byte_pool.used
    texts.byte_pool.used += length
    texts.offsets[take(texts.pool) + 1] = start + length
    return part(texts.data, start, start + length)


@inline
def copy_text(source: Text, target: Text) -> None:
    for index in range(min(len(source), len(target))):
        target[index] = source[index]


@inline
def starts_alike(one: Text, other: Text) -> bool:
    for index in range(min(len(one), len(other))):  # noqa: SIM110  # kernels have no generators
        if one[index] != other[index]:
            return False
    return True


@inline
def same_text(one: Text, other: Text) -> bool:
    return len(one) == len(other) and starts_alike(one, other)


@inline
def chunk_text(store: TextStore, chunk: int) -> Text:
    return part(store.data, chunk * CHUNK_BYTES, (chunk + 1) * CHUNK_BYTES)


@inline
def reserve_store(store: TextStore, length: int) -> bool:
    """For two texts of this length together."""
    return reserve(store.pool, length // CHUNK_BYTES + 2)


@kernel
def store_text(store: TextStore, stored: StoredText, text: Text) -> None:
    stored.length, stored.first_chunk = len(text), NONE
    for start in range((len(text) - 1) // CHUNK_BYTES * CHUNK_BYTES, -1, -CHUNK_BYTES):
        chunk = take(store.pool)
        copy_text(part(text, start, len(text)), chunk_text(store, chunk))
        store.next_chunks[chunk], stored.first_chunk = stored.first_chunk, chunk


@inline
def is_stored_as(store: TextStore, stored: StoredText, text: Text) -> bool:
    chunk = stored.first_chunk
    for start in range(0, min(len(text), stored.length), CHUNK_BYTES):
        if not starts_alike(part(text, start, len(text)), chunk_text(store, chunk)):
            return False
        chunk = store.next_chunks[chunk]
    return stored.length == len(text)


@kernel
def append_stored(texts: TextList, store: TextStore, stored: StoredText) -> None:
    target, chunk = extend_list(texts, stored.length), stored.first_chunk
    for start in range(0, stored.length, CHUNK_BYTES):
        copy_text(chunk_text(store, chunk), part(target, start, len(target)))
        chunk = store.next_chunks[chunk]


@inline
def free_text(store: TextStore, stored: StoredText) -> None:
    chunk = stored.first_chunk
    while chunk != NONE:
        give_back(store.pool, chunk)
        chunk = store.next_chunks[chunk]
