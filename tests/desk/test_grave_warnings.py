"""A grave warning parks an order, whatever rule would have passed it."""

import asyncio
from dataclasses import replace
from decimal import Decimal

import pytest

from signoff_server.core.market import Fees
from tests.support.rig import EVENT, PERP


@pytest.mark.parametrize(
    ("terms", "more", "warning"),
    [
        ((10, "0.93"), {"side": "no"}, "far_through_market"),  # the market is 0.39
        ((10, "0.06"), {}, "far_from_market"),
        ((1, "413.00"), {"symbol": PERP, "action": "sell"}, "far_from_market"),
        ((10, "0.0062"), {}, "far_from_market"),
        ((10, "0.01"), {}, None),
        ((10, "0.30"), {}, None),  # far from the market too, and only a low bid
        ((10, "0.67"), {}, None),
    ],
)
async def test_a_grave_warning_parks_even_an_automatic_order(rig, terms, more, warning):
    rig.venue.would_refuse = lambda *_: asyncio.sleep(0)
    agent = await rig.add_agent(approval="auto", max_order_usd=1000)

    preview, request = await agent.stage(*terms, **more), await agent.place(*terms, **more)

    assert [each.name for each in preview.warnings if each.is_grave] == ([warning] if warning else [])
    assert (preview.route.rule, request.state) == ((None, "pending") if warning else ("auto", "accepted"))


async def test_with_no_quote_an_entry_waits_and_an_exit_goes(rig):
    agent = await rig.add_agent(approval="auto")
    await agent.place(10)
    book = replace(await rig.venue.book(EVENT), bids=(), asks=(), venue_mark=None)
    rig.venue.book = lambda ref: asyncio.sleep(0, book)

    assert (await agent.place(10)).state == "pending"
    assert (await agent.place(10, "0.61", action="sell")).state == "accepted"


@pytest.mark.parametrize(
    ("bid", "ask", "side", "price", "state"),
    [
        ("0.48", "0.63", "yes", "0.63", "accepted"),
        ("0.61", "0.80", "no", "0.39", "accepted"),
        ("0.37", "0.63", "yes", "0.63", "pending"),
        ("0.61", "0.99", "no", "0.39", "pending"),
    ],
)
async def test_a_wide_book_with_no_trade_parks_only_what_may_be_far_through(
    rig, bid, ask, side, price, state
):
    agent, book = await rig.add_agent(approval="auto"), await rig.venue.book(EVENT)
    bids, asks = ((replace(book.bids[0], price=Decimal(each)),) for each in (bid, ask))
    book = replace(book, bids=bids, asks=asks, venue_mark=None, last_price=None)
    market = replace(await rig.venue.market(EVENT), last_price=None)
    rig.venue.book, rig.venue.market = lambda _: asyncio.sleep(0, book), lambda _: asyncio.sleep(0, market)

    assert (await agent.place(10, price, side=side)).state == state


async def test_an_order_whose_fee_takes_all_that_it_can_win_waits(rig):
    agent, market = await rig.add_agent(approval="auto"), await rig.venue.market(EVENT)
    rig.venue.market = lambda ref: asyncio.sleep(0, replace(market, fees=Fees(Decimal("0.6"), Decimal(0))))

    [warning] = (await agent.stage(10)).warnings

    assert warning.text == "A certain loss: it can bring in $3.70 at most, and the fee is $3.78"
    assert (await agent.place(10)).state == "pending"
