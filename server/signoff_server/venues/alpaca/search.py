"""List and search markets. Alpaca has no search, so this goes through its lists of assets."""

import asyncio
import re

from signoff_server.core.market import Market
from signoff_server.core.records import MarketQuery, Page
from signoff_server.venues.alpaca.assets import Assets
from signoff_server.venues.alpaca.catalogue import Catalogue, why_untradable
from signoff_server.venues.alpaca.replies import Asset
from signoff_server.venues.protocol import bad_cursor, if_found
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

# The lists say nothing of size or volume, and by the alphabet they start with names that few have heard of.
_WELL_KNOWN = "SPY QQQ AAPL MSFT NVDA AMZN GOOGL META TSLA BTC/USD ETH/USD SOL/USD IWM DIA VOO VTI GLD TLT"
_PLACES = {symbol: place for place, symbol in enumerate(_WELL_KNOWN.split())}
_CURSOR = re.compile(r"after:(\d{3}:.+)")


class Search:
    def __init__(self, assets: Assets, catalogue: Catalogue) -> None:
        self._assets, self._catalogue = assets, catalogue

    async def markets(self, query: MarketQuery) -> Page[Market]:
        after = _CURSOR.fullmatch(query.cursor or "")
        if query.cursor and not after:
            raise bad_cursor()
        if query.kind not in (None, "spot"):
            return Page([])
        ranked = await self._matches(query)
        ranks = sorted(rank for rank in ranked if not after or rank > after[1])
        markets = [await self._catalogue.translate(ranked[rank]) for rank in ranks[: query.limit]]
        return Page(markets, f"after:{ranks[query.limit - 1]}" if len(ranks) > query.limit else None)

    async def _matches(self, query: MarketQuery) -> dict[str, Asset]:
        """Each under a key that sorts the best first."""
        words = (query.text or "").upper().replace("$", " ").split()
        stocks, coins = await asyncio.gather(self._assets.stocks.get(), self._assets.coins.get())
        listed = stocks | coins
        found = [
            asset
            for asset in listed.values()
            if _has_words(asset, words) and not (query.trading_only and why_untradable(asset))
        ]
        symbol = "".join(words)
        # An option or a delisted stock is in neither list.
        is_wanted = not found or (not query.trading_only and len(words) == 1 and symbol not in listed)
        if symbol and is_wanted and (named := await if_found(self._assets.get(symbol))):
            if query.trading_only and (why := why_untradable(named)):
                raise Refusal(Code.NOT_SUPPORTED, why, hint="Choose a US stock, an ETF or a coin in dollars.")
            found.append(named)
        return {_rank(asset, words): asset for asset in found}


def _bare(symbol: str) -> str:
    """People write BRK.B as BRK-B, and BTC/USD as BTCUSD or BTC-USD."""
    return symbol.replace("/", "").replace("-", "").replace(".", "")


def _has_words(asset: Asset, words: list[str]) -> bool:
    text = f"{asset.symbol} {asset.name or ''}".upper()
    return all(word in text for word in words) or _bare(asset.symbol) == _bare("".join(words))


def _rank(asset: Asset, words: list[str]) -> str:
    text, symbol, name = " ".join(words), asset.symbol, (asset.name or "").upper()
    tests = (
        symbol == text,
        _bare(symbol) == _bare(text) or symbol == f"{text}/USD",
        re.match(rf"{re.escape(text)}\b", name) if text else True,
        symbol.startswith(text),
        name.startswith(text),
        True,
    )
    fit = next(index for index, passes in enumerate(tests) if passes)
    is_minor = not asset.fractionable or asset.exchange == "OTC"
    return f"{fit}{_PLACES.get(symbol, 98 + is_minor):02}:{symbol}"
