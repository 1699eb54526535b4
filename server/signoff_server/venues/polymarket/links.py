"""What an address at polymarket.com names. It is only read, and never fetched."""

import re
from urllib.parse import parse_qs, unquote

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

SLUG = re.compile(r"\w[\w.-]{0,299}", re.A)
_ADDRESS = re.compile(
    r"[<\"']?(?:https?://)?(?:[a-z]+\.)?(?P<host>polymarket\.com|poly\.market)"
    r"(?P<path>/[^?#\s>\"']*)?(?:\?(?P<query>[^#\s>\"']*))?(?:#\S*)?[>\"']?"
)
_PAGES = ("event", "market", "sports", "esports")


def slugs_in(text: str) -> tuple[str, str | None] | None:
    """The slug of a market or an event, and that of the event around it. `None`: it is no such address."""
    if not (address := _ADDRESS.fullmatch(text.strip().lower())):
        return None
    parts = [unquote(part) for part in (address["path"] or "").split("/") if part]
    # A language may come first, as in /es/event/….
    page = next((index for index, part in enumerate(parts[:2]) if part in _PAGES), len(parts))
    slugs = [*parts[page + 1 :], *parse_qs(address["query"] or "").get("marketslug", [])]
    if address["host"] != "polymarket.com" or not slugs or not all(map(SLUG.fullmatch, slugs)):
        hint = "Open it in a browser, and paste the address of the event's or the market's own page."
        raise Refusal(Code.INVALID_ARGUMENT, "That address does not name a market or an event.", hint=hint)
    return slugs[-1], slugs[0] if parts[page:][:1] == ["event"] and len(slugs) > 1 else None
