"""Shorten names for a column so that no two look alike. Tickers differ at the end, or deep in the middle."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile


def abridged(names: Iterable[str], width: int) -> dict[str, str]:
    """Each name, in at most `width` characters."""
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
