"""Shorten names and counts for a column, so that no two names look alike and no count reads as another."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Context, Decimal
from itertools import takewhile

from signoff_shared.money import quantity

_THOUSANDS = ("", "K", "M", "B", "T")


def about(count: Decimal, width: int) -> str:
    """Exact if it fits, and else rounded and marked so: "~0.0002", "~81M"."""
    text = quantity(count)
    for digits in (4, 3, 2, 1):
        if len(text) > width:
            rounded = Context(digits).plus(count)
            thousands = min(max(rounded.adjusted() // 3, 0), len(_THOUSANDS) - 1)
            text = f"~{quantity(rounded.scaleb(-3 * thousands))}{_THOUSANDS[thousands]}"
    return min(quantity(count), text, key=len)


def abridged(names: Iterable[str], width: int) -> dict[str, str]:
    """Each name, in at most `width` characters. Tickers differ at the end, or deep in the middle."""
    short = {name: _ends(name, width) for name in sorted(set(names))}
    for group in _alike(short):
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*group, strict=False))
        start = max(len(list(shared)) - 2, 0)
        short |= {name: _from(name, start, width) for name in group}
    for number, name in enumerate((name for group in _alike(short) for name in group), 1):
        short[name] = f"{short[name][: max(width - len(str(number)) - 1, 0)]}~{number}"
    return short


def _ends(name: str, width: int) -> str:
    if len(name) <= width:
        return name
    head = (width - 1) // 2
    return f"{name[:head]}…{name[len(name) - (width - 1 - head) :]}"


def _from(name: str, start: int, width: int) -> str:
    return _ends(name, width) if len(name) <= width or not start else "…" + _ends(name[start:], width - 1)


def _alike(short: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, shown in short.items():
        groups[shown].append(name)
    return [group for group in groups.values() if group[1:]]
