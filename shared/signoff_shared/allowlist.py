"""The markets that an agent may trade: instrument ids, and patterns of the venue's own symbols."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

Allowlist = tuple[int | str, ...]

MOST_PATTERN_CHARS = 200


def check_pattern(pattern: str) -> str:
    if not re.fullmatch(r"[^\s,?\[\]]+", pattern) or not pattern.isprintable():
        raise ValueError("a pattern is a symbol in which * stands for any text, such as KXFED*")
    if len(pattern) > MOST_PATTERN_CHARS:
        raise ValueError(f"a pattern has at most {MOST_PATTERN_CHARS} characters")
    return pattern


def matches(pattern: str, symbol: str) -> bool:
    """The whole symbol, in any letter case."""
    return fnmatchcase(symbol.casefold(), pattern.casefold())


def ids_in(allow: Iterable[int | str] | None) -> list[int]:
    return [each for each in allow or () if isinstance(each, int)]


def patterns_in(allow: Iterable[int | str] | None) -> list[str]:
    return [each for each in allow or () if isinstance(each, str)]


def allows(allow: Allowlist | None, instrument_id: int, symbol: str) -> bool:
    if allow is None or instrument_id in allow:
        return True
    return any(matches(pattern, symbol) for pattern in patterns_in(allow))


def is_within(narrow: Allowlist | None, wide: Allowlist | None) -> bool:
    """Whether `wide` allows all that `narrow` does, whatever is listed or renamed later.

    One pattern covers another if it matches that one's text, in which only a `*` can match a `*`.
    An id may come to have any symbol, so among patterns only `*` covers it.
    """
    return all(
        allows(wide, each, "*") if isinstance(each, int) else allows(wide, 0, each)
        for each in (("*",) if narrow is None else narrow)
    )
