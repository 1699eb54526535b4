"""A market's address, pasted from a browser or a share button. It is only read, and never fetched."""

import re
from urllib.parse import unquote

SITES = {
    "kalshi": ("kalshi.com", "kalshi.co"),
    "polymarket": ("polymarket.com", "poly.market"),
    "limitless": ("limitless.exchange",),
}


def path_at(text: str, *domains: str) -> list[str]:
    """The parts of the path of the first address in `text` that is at one of these domains."""
    found = re.search(_host(domains) + r"/([\w./%~-]*)", text, re.IGNORECASE)
    return [unquote(part) for part in found[1].rstrip(".").split("/") if part] if found else []


def kalshi_ticker_in(text: str) -> str | None:
    """An address is /markets/SERIES/a-title/EVENT, or stops at a series, an event or a market."""
    match path_at(text, *SITES["kalshi"]):
        case ["markets" | "events", _, _, ticker, *_] | ["markets" | "events", ticker, *_]:
            return ticker
        case _:
            return None


def is_address(text: str) -> bool:
    return re.search(r"https?://|(?<![\w.@-])(?:[\w-]+\.)+[a-z]{2,}/", text, re.IGNORECASE) is not None


def exchange_at(text: str) -> str | None:
    """The exchange whose site an address is at."""
    for exchange, domains in SITES.items():
        if re.search(_host(domains) + r"(?![\w.-])", text, re.IGNORECASE):
            return exchange
    return None


def _host(domains: tuple[str, ...]) -> str:
    return rf"(?<![\w.@-])(?:[\w-]+\.)*(?:{'|'.join(map(re.escape, domains))})"
