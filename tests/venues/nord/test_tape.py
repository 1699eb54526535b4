"""Nord's public trades and candles."""

from decimal import Decimal

from starlette.responses import JSONResponse

from signoff_server.core.records import Candle
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.nord.engine import ETH


async def test_a_markets_trades_are_its_own(harness):
    await harness.place(harness.crossing())
    [trade] = (await harness.venue.trades(harness.market_ref, limit=9, cursor=None)).items
    assert (trade.taker_action, trade.count, trade.price) == ("buy", harness.count, harness.crossing_price)
    assert (await harness.venue.trades(str(ETH), limit=9, cursor=None)).items == []
    with refused(Code.INVALID_ARGUMENT):
        await harness.venue.trades(harness.market_ref, limit=9, cursor="x&y")


async def test_candles_are_read_from_columns_and_uneven_columns_are_refused(harness):
    now_s = harness.now_ns() // SECOND_NS  # 14:00

    async def read(ref=harness.market_ref):
        return await harness.venue.candles(ref, "1h", from_s=None, to_s=now_s, limit=2)

    hundred = Decimal(100)
    assert await read() == [
        Candle(now_s - 3600, hundred, Decimal(113), hundred, Decimal(113), hundred),
        Candle(now_s, hundred, Decimal(114), hundred, Decimal(114), hundred),
    ]
    assert await read(str(ETH)) == []
    for body in ({"s": "error"}, {"s": "ok", "t": [now_s], "c": [1]}):
        harness.nord.overrides["/tv/history"] = JSONResponse(body)
        with refused(Code.VENUE_UNAVAILABLE):
            await read()
