"""A market's public trades and candles."""

import re
from itertools import repeat

from signoff_server.core.records import RESOLUTION_S, Candle, Page, Resolution, Trade
from signoff_server.venues.nord.api import PAGE_SIZE, Api
from signoff_server.venues.nord.catalogue import Catalogue
from signoff_server.venues.nord.rows import Bars, Paged, TradeRow
from signoff_server.venues.protocol import bad_cursor
from signoff_shared.clock import SECOND_NS, Clock, ns_of
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

_RESOLUTIONS: dict[Resolution, str] = {"1m": "1", "5m": "5", "15m": "15", "1h": "60", "1d": "1D"}


class Tape:
    def __init__(self, api: Api, catalogue: Catalogue, clock: Clock) -> None:
        self._api, self._catalogue, self._clock = api, catalogue, clock

    async def trades(self, market_ref: str, *, limit: int, cursor: str | None) -> Page[Trade]:
        """A cursor is the id of the next trade, as in Nord's own paging."""
        if cursor is not None and not re.fullmatch("[0-9]{1,20}", cursor):
            raise bad_cursor()
        market_id, size = (await self._catalogue.row(market_ref)).market_id, min(limit, PAGE_SIZE)
        page = await self._api.get(
            Paged[TradeRow], "/trades", marketId=market_id, pageSize=size, startInclusive=cursor
        )
        after = page.items[size].trade_id if page.items[size:] else page.next_start_inclusive
        trades = [_trade(row) for row in page.items[:size] if row.market_id == market_id]
        return Page(trades, None if after is None else str(after))

    async def candles(
        self, market_ref: str, resolution: Resolution, *, from_s: int | None, to_s: int, limit: int
    ) -> list[Candle]:
        """From Nord's TradingView datafeed, looking back no further than `limit` bars."""
        bar_s, to_s = RESOLUTION_S[resolution], min(to_s, self._clock() // SECOND_NS)
        from_s = max(from_s or 0, (to_s // bar_s + 1 - limit) * bar_s)
        symbol = (await self._catalogue.row(market_ref)).symbol
        query = {"symbol": symbol, "resolution": _RESOLUTIONS[resolution], "from": from_s, "to": to_s + 1}
        bars = await self._api.get(Bars, "/tv/history", urgent=False, **query)
        lengths = {len(column) for column in (bars.t, bars.o, bars.h, bars.l, bars.c, bars.v or bars.t)}
        if bars.s not in ("ok", "no_data") or len(lengths) > 1:
            raise Refusal(Code.VENUE_UNAVAILABLE, "Nord's price history cannot be read.")
        rows = zip(bars.t, bars.o, bars.h, bars.l, bars.c, bars.v or repeat(None), strict=False)
        candles = sorted((Candle(*row) for row in rows), key=lambda bar: bar.start_s)
        return [bar for bar in candles if from_s <= bar.start_s <= to_s][-limit:]


def _trade(row: TradeRow) -> Trade:
    return Trade(
        row.trade_id, ns_of(row.time), row.price, row.base_size, "buy" if row.taker_side == "bid" else "sell"
    )
