"""What an operator sees of a market, on every venue, through the whole server."""

from contextlib import AsyncExitStack, asynccontextmanager

import pytest
import tomli_w

from signoff_console.markets import search
from signoff_shared.codes import Code
from tests.support.rig import Rig, refused
from tests.venues.test_rollback import open_venue

# Whether it has a price in a list, a book, a chart, trades and rules.
GIVES = {
    "kalshi": (True, True, True, True, True),
    "kalshi paper": (True, True, True, True, True),
    "polymarket": (True, True, True, True, True),
    "nord": (True, True, True, True, False),
    "alpaca": (True, True, True, False, False),
    "sphinx": (True, True, True, True, True),
    "parlayx kalshi": (False, False, False, False, False),
    "parlayx prophetx": (False, False, False, False, False),
    "parlayx limitless": (True, False, False, False, False),
}


@asynccontextmanager
async def serving(name, folder):
    async with AsyncExitStack() as stack:
        venue, table = await open_venue(name.removesuffix(" paper"), stack, folder)
        table |= {"environment": "paper"} if name.endswith(" paper") else {}
        config = tomli_w.dumps({"accounts": {"real": table}})
        rig = await stack.enter_async_context(Rig(folder / "home", config, venue.clock))
        rig.stop_task("reconcile real")
        yield rig, venue, await rig.instrument_id(venue.market_ref, "real")


@pytest.mark.parametrize("name", GIVES)
async def test_each_part_is_there_or_says_why_not_and_an_outage_is_said(name, tmp_path):
    async with serving(name, tmp_path) as (rig, venue, number):
        api = rig.operator
        if name in ("kalshi", "kalshi paper", "polymarket", "nord"):
            await venue.restart()
            await venue.place(venue.crossing())
        [described] = await api.described([number, 9999])
        assert (await api.resolve_market(described.symbol.swapcase())).instrument_id == number
        for words in ("", described.title.split()[-1].strip("?()")):
            *_, page = [each async for each in search(api, "real", words)]
            assert described in page.markets and page.problem is None

        quote = (await api.quotes([number]))[number]
        detail, chart = await api.market(number), await api.chart(number, "1d")
        parts = (quote.mark, detail.bids, chart.points[1:], detail.trades, detail.rules)
        assert tuple(map(bool, parts)) == GIVES[name]
        whys = (detail.no_book, chart.no_points, detail.no_trades, detail.no_rules)
        assert tuple(why is None for why in whys) == GIVES[name][1:]
        assert (detail.problem, detail.market.state, detail.quote.mark) == (None, "trading", quote.mark)

        await venue.go_down()
        rig.clock.advance(700)
        away = await api.market(number)
        assert away.problem and (away.bids, away.rules) == (detail.bids, detail.rules)
        assert away.quote is None or away.quote.as_of_ns == detail.quote.as_of_ns
        assert await api.quotes([number]) == {}
        assert name == "alpaca" or (await api.markets("real", described.symbol)).problem  # it keeps its list


async def test_a_minute_of_looking_by_two_consoles_costs_kalshi_what_the_manual_says(tmp_path):
    async with serving("kalshi", tmp_path) as (rig, venue, number):
        ids = [each.instrument_id for each in (await rig.operator.markets()).markets]
        calls = venue.stand_in.calls
        calls.clear()
        for _ in range(20):
            for _console in range(2):
                await rig.operator.market(number)
                await rig.operator.chart(number, "6h")
                await rig.operator.quotes(ids)
            rig.clock.advance(3)
        routes = [call.route for call in calls]
        assert {route: routes.count(route) for route in routes} == {
            "GET /markets/{ticker}/orderbook": 20,
            "GET /markets": 20,
            "GET /markets/trades": 10,
            "GET /markets/{ticker}": 1,
            "GET /series/{series_ticker}/markets/{ticker}/candlesticks": 1,
        }
        with refused(Code.NOT_FOUND):
            await rig.operator.market(9999)
