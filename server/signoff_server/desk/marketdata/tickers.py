"""The ways in which people write a stock's ticker or a coin's pair."""

import re

_TICKER = re.compile(r"\$?([A-Z][A-Z0-9]{0,11})(?:[-./_ ]([A-Z]{1,3}))?")
_STOCK = re.compile(r"stock: ?([^:]+)", re.I)


def spot_symbols(typed: str) -> list[str]:
    """The symbols that it may stand for: "brk-b" is BRK.B, "BTCUSD" is BTC/USD, and "BTC" may be that too."""
    if only_stock := _STOCK.fullmatch(typed):
        return [symbol for symbol in spot_symbols(only_stock[1]) if "/" not in symbol]
    if not (typed.isascii() and (match := _TICKER.fullmatch(typed.upper()))):
        return []
    stem, ending = match.groups()
    if ending:
        return [f"{stem}/USD" if ending == "USD" else f"{stem}.{ending}"]
    return [stem, f"{stem.removesuffix('USD') or stem}/USD"]


def coin_named_like(ticker: str) -> str | None:
    """The pair that a stock's ticker may also stand for."""
    return next(iter(spot_symbols(ticker)[1:]), None)


def as_stock(ticker: str) -> str:
    """A name that no coin answers to."""
    return f"stock:{ticker}"
