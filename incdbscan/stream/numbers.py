"""Reads a column of numbers, also as people write them: 1,234.5 and 1.234,5 and 1 234,5."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from incdbscan.engine.arrays import Floats, Mask
from incdbscan.stream.columns import is_text
from incdbscan.stream.texts import TEXT

DECIMALS = ("point", "comma")
SPACES = "_'’ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{thousands}{SPACES}]\d{{3}})+([{decimal}]\d*)?"
    return rf"[-+−]?({grouped}|\d*[{decimal}]?\d*([eE][-+]?\d+)?)"


WITH_POINT, WITH_COMMA = _pattern(".", ","), _pattern(",", ".")


def fits(text: pa.Array, pattern: str) -> Mask:
    """The cells that match a regular expression from end to end."""
    found: Mask = (
        pc.match_substring_regex(text, f"^(?:{pattern})$").fill_null(False).to_numpy(zero_copy_only=False)
    )
    return found


def read_numbers(column: pa.Array, decimal: str | None = None) -> Floats:
    """NaN for a cell that is no number. `decimal` settles only those that can be read in two ways."""
    if pa.types.is_decimal(column.type):
        return read_numbers(column.cast(TEXT), "point")
    if is_text(column.type):
        with suppress(pa.ArrowInvalid):
            if decimal != "comma":
                return _floats(column)
        return _floats(_respelt(pc.utf8_trim_whitespace(column), decimal))
    numeric = (
        pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or column.type == pa.bool_()
    )
    return _floats(column) if numeric else np.full(len(column), np.nan)


def comma_votes(text: pa.Array) -> int:
    """By how many cells a decimal comma fits better than a point."""
    text = pc.utf8_trim_whitespace(text)
    return int(fits(text, WITH_COMMA).sum() - fits(text, WITH_POINT).sum())


def _floats(column: pa.Array) -> Floats:
    values: Floats = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def _respelt(text: pa.Array, decimal: str | None) -> pa.Array:
    """Plain numbers, else null. With no `decimal`, `1.234` has a decimal point and `1,234` is null."""
    point, comma = fits(text, WITH_POINT), fits(text, WITH_COMMA)
    if decimal is None:
        unsettled = point & comma & fits(text, ".*,.*")
        point, comma = point & ~unsettled, comma & ~unsettled
    digits = pc.replace_substring(pc.replace_substring_regex(text, f"[{SPACES}]", ""), "−", "-")
    with_comma = pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", ".")
    plain = pc.if_else(
        comma if decimal == "comma" else ~point, with_comma, pc.replace_substring(digits, ",", "")
    )
    return pc.if_else((point | comma) & fits(plain, PLAIN), plain, None)
