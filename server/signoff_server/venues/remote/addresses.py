"""A market's address, pasted from a browser or a share button. It is only read, and never fetched."""

import re
from urllib.parse import unquote

KALSHI_SITES = ("kalshi.com", "kalshi.co")  # here, since more than one venue trades there


def path_at(text: str, *domains: str) -> list[str]:
    """The parts of the path of the first address in `text` that is at one of these domains."""
    found = re.search(_host(domains) + r"/([\w./%~-]*)", text, re.IGNORECASE)
    return [unquote(part) for part in found[1].rstrip(".").split("/") if part] if found else []


def kalshi_ticker_in(text: str) -> str | None:
    """An address is /markets/SERIES/a-title/EVENT, or stops at a series, an event or a market."""
    match path_at(text, *KALSHI_SITES):
        case ["markets" | "events", _, _, ticker, *_] | ["markets" | "events", ticker, *_]:
            return ticker
        case _:
            return None


def is_address(text: str) -> bool:
    return re.search(r"https?://|(?<![\w.@-])(?:[\w-]+\.)+[a-z]{2,}/", text, re.IGNORECASE) is not None


def is_at(text: str, *domains: str) -> bool:
    return bool(domains and re.search(_host(domains) + r"(?![\w.-])", text, re.IGNORECASE))


def _host(domains: tuple[str, ...]) -> str:
    return rf"(?<![\w.@-])(?:[\w-]+\.)*(?:{'|'.join(map(re.escape, domains))})"
