"""Agent and venue text is data. These make it harmless to show; widgets must still turn markup off."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

_INVISIBLE_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def visible(text: str) -> str:
    """One line, with every control, bidi and line-break character spelt out as an escape."""
    if text.isprintable():
        return text
    return "".join(
        char.encode("unicode_escape").decode()
        if unicodedata.category(char) in _INVISIBLE_CATEGORIES
        else char
        for char in text
    )


def clip(text: str, most_chars: int) -> str:
    """`visible` text of at most `most_chars` characters, ending in an ellipsis where it was cut."""
    shown = visible(text[: most_chars + 1])
    return shown if len(shown) <= most_chars else shown[: most_chars - 1] + "…"


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the nearest known word; empty if none is near."""
    nearest = get_close_matches(typed[:100], list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def trader_name(name: str | None) -> str:
    """Who asked, or who owns, as it is read: "scout", "ann (operator)" or "outside"."""
    _, is_operator, operator = (name or "").partition("operator:")
    return f"{operator} (operator)" if is_operator else name or "outside"
