"""The same three calls on real venues' stand-ins."""

from contextlib import asynccontextmanager

import pytest

from signoff_shared.api.actions import AddAgent
from tests.support.bare_agent import BareAgent
from tests.venues.test_looking import serving


@asynccontextmanager
async def trading_on(name, folder):
    """The agent, and its market as a search by the title's words lists it."""
    async with serving(name, folder) as (rig, _, number):
        await rig.tick()
        known = rig.desk.instrument_views[number]
        async with BareAgent(
            rig.url, (await rig.act(AddAgent(name="scout", toolset="plain"))).token
        ) as agent:
            found = await agent.call(
                "find_markets", query=f"buy $20 of the {known.title.split()[-1]}", limit=25
            )
            [market] = [each for each in found["markets"] if each["symbol"] == known.symbol]
            yield agent, market


@pytest.mark.parametrize("name", ["kalshi", "polymarket", "nord"])
async def test_a_list_has_prices_and_twenty_dollars_buy_no_more_than_that(name, tmp_path):
    async with trading_on(name, tmp_path) as (agent, market):
        assert float(market["bid"]) < float(market["ask"]) and ("sides" in market) == (name != "nord")
        shown = await agent.call("preview_order", symbol=market["symbol"], action="buy", amount_usd=20)
        assert 18 < float(shown["notional_usd"]) <= 20
        parked = await agent.call("place_order", confirm_token=shown["confirm_token"])
        assert parked["status"] == "pending_approval"


async def test_named_outcomes_need_a_side_and_a_venue_with_no_book_needs_a_price(tmp_path):
    async with trading_on("parlayx prophetx", tmp_path) as (agent, market):
        assert [(side["outcome"], side["ask"]) for side in market["sides"]] == [
            ("Over", None),
            ("Under", None),
        ]
        order = {"symbol": market["symbol"], "action": "buy", "amount_usd": 20}
        assert "yes for Over or no for Under" in (await agent.attempt("preview_order", **order))["error"]
        assert (await agent.attempt("preview_order", **order, side="UNDER"))["hint"] == "Give a limit_price."
        shown = await agent.call("preview_order", **order, side="UNDER", limit_price=0.5)
        assert shown["summary"].startswith("BUY 40 NO at $0.50")
