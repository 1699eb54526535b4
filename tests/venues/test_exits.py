"""A close and a stop, through a real desk, on each venue's stand-in."""

from contextlib import AsyncExitStack
from decimal import Decimal as D
from shutil import copytree, rmtree

import pytest
import tomli_w

from signoff_server.desk.exits.firing import fire_stops, read_protected_books
from signoff_shared.api.actions import Resume
from signoff_shared.api.drafts import CloseDraft, FlattenDraft, ProtectDraft
from signoff_shared.codes import Code
from tests.support.exits import assert_audit_passes
from tests.support.rig import Rig, eventually, refused
from tests.venues.nord.engine import ACCOUNT, ASK, BID, BTC, HOUSE, SOL_RFQ
from tests.venues.paper.trader import FUTURE, RFQ
from tests.venues.polymarket.world import levels
from tests.venues.shadow import harness as shadow
from tests.venues.test_rollback import open_venue

IOC = "immediate_or_cancel"
SHADOWS = {"shadow kalshi": shadow.OnKalshi, "shadow polymarket": shadow.OnPolymarket}


@pytest.fixture
async def desk_on(tmp_path):
    async with AsyncExitStack() as stack:

        async def open_desk(name):
            if name in SHADOWS:
                venue = SHADOWS[name](tmp_path / "home")
                await stack.enter_async_context(venue.served)
                table = venue.table()
            else:
                venue, table = await open_venue(name, stack, tmp_path)
            rig = Rig(tmp_path / "home", tomli_w.dumps({"accounts": {"real": table}}), venue.clock)
            return await stack.enter_async_context(rig), venue

        yield open_desk


async def settle_down(rig, venue=None):
    """Returns the counts held, once the venue's reads have caught up."""
    if venue and not isinstance(venue, shadow.ShadowHarness):
        await venue.catch_up()
    rig.clock.advance(11)
    return list((await rig.held()).values())


async def open_position(rig, venue, symbol, count, price, **terms):
    """Returns how the operator names its market."""
    agent = await rig.add_agent(max_order_usd=5000, max_daily_usd=5000)
    request = await rig.approve(await agent.place(count, price, symbol=symbol, **{"tif": "ioc"} | terms))
    assert request.state == "accepted", request.outcome
    await settle_down(rig, venue)
    return str(request.legs[0].instrument.instrument_id)


async def stop_ends(rig, venue=None):
    async def has_ended():
        await settle_down(rig, venue)
        return await rig.journal("stop.ended", "stop.failed")

    [entry] = await eventually(has_ended)
    assert (entry.kind, await settle_down(rig, venue)) == ("stop.ended", []), entry.summary
    await assert_audit_passes(rig)


async def quote(name, venue, mid):
    """Other people move the market to a cent either side of that YES price."""
    bids, asks = [(mid - D("0.01"), 500)], [(mid + D("0.01"), 500)]
    if name in SHADOWS:
        venue.quote(bids, asks)
    elif name == "kalshi":
        venue.exchange.listings[venue.market_ref].house = lambda side: levels(
            *(bids if side == "bid" else asks)
        )
    elif name == "polymarket":
        venue.market.bids, venue.market.asks = levels(*bids), levels(*asks)
    else:
        await venue.far.move_price(mid)


def on_the_wire(name, venue):
    """The last order's count, its limit in the venue's own terms, and whatever keeps it to a close."""
    if name == "kalshi":
        body = venue.last_order()
        return D(body["count"]), D(body["price"]), body["side"], body["time_in_force"], body["reduce_only"]
    if name == "polymarket":
        body = venue.standin.bodies()[-1]
        gives, wants = (D(body["order"][each]) / 10**6 for each in ("makerAmount", "takerAmount"))
        outcome = venue.market.tokens.index(body["order"]["tokenId"])
        return gives, wants / gives, body["order"]["side"], body["orderType"], outcome
    if name == "sphinx":
        sent = venue.relay.called("place_order")[-1]
        return sent["count"], sent["price_pips"], sent["side"], sent["action"], sent["tif"]
    return venue.stand_in.received() if name == "shadow kalshi" else venue.stand_in.bodies()


# YES is at 0.62, and the limit of a close or a stop is 5 cents beyond the mark or the trigger.
ON_BOOKS = {
    ("kalshi", "yes"): [
        (n, D(p), "ask", "immediate_or_cancel", True) for n, p in ((8, "0.57"), (12, "0.45"))
    ],
    ("kalshi", "no"): [(8, D("0.67"), "bid", IOC, True), (12, D("0.75"), "bid", IOC, True)],
    ("polymarket", "yes"): [(8, D("0.57"), "SELL", "FAK", 0), (12, D("0.45"), "SELL", "FAK", 0)],
    ("polymarket", "no"): [(8, D("0.33"), "SELL", "FAK", 1), (12, D("0.25"), "SELL", "FAK", 1)],
    ("sphinx", "yes"): [(8, 5700, "yes", "sell", "ioc"), (12, 4500, "yes", "sell", "ioc")],
    ("shadow kalshi", "no"): [[], []],
    ("shadow polymarket", "yes"): [[], []],
}


@pytest.mark.parametrize(("name", "side"), ON_BOOKS)
async def test_event_contracts_on_a_book(desk_on, name, side):
    rig, venue = await desk_on(name)
    await quote(name, venue, D("0.62"))
    price, stop, later = ("0.63", "0.50", "0.49") if side == "yes" else ("0.39", "0.30", "0.71")
    market = await open_position(rig, venue, venue.market_ref, 20, price, side=side)

    await rig.send(CloseDraft(market=market, count=8))
    close = on_the_wire(name, venue)
    assert await settle_down(rig, venue) == [12]
    await rig.carry_out(ProtectDraft(market=market, stop_price=D(stop)))
    await quote(name, venue, D(later))
    await stop_ends(rig, venue)
    assert [close, on_the_wire(name, venue)] == ON_BOOKS[name, side]


@pytest.mark.parametrize(
    ("exchange", "count", "limit", "sale"),
    [
        ("kalshi", "count", lambda body: body["price"], ("ASK", "IOC")),
        ("polymarket", "amount", lambda body: body["minFillPrice"], ("SELL", "FAK")),
        ("limitless", "amount", lambda body: body["timeInForce"]["minFillPrice"], ("SELL", "FAK")),
    ],
)
async def test_on_parlayx_the_positions_price_stands_in_for_a_book(desk_on, exchange, count, limit, sale):
    rig, venue = await desk_on(f"parlayx {exchange}")
    venue.exchange.marks[venue.market_ref] = "0.64"
    market = await open_position(rig, venue, venue.market_ref, 20, venue.crossing_price)
    [held] = await settle_down(rig, venue)  # Limitless takes its fee in shares

    def last_sale():
        body = venue.last_body()
        assert (body["side"], body["timeInForce"]["type"]) == sale
        return D(body[count]), D(limit(body))

    await rig.send(CloseDraft(market=market, count=8))
    assert (last_sale(), await settle_down(rig, venue)) == ((8, D("0.59")), [held - 8])
    await rig.carry_out(ProtectDraft(market=market, stop_price=D("0.62")))
    venue.exchange.marks[venue.market_ref] = "0.61"
    await stop_ends(rig, venue)
    assert last_sale() == (held - 8, D("0.57"))


async def test_on_parlayx_one_stray_price_is_not_confirmed_by_itself(desk_on):
    rig, venue = await desk_on("parlayx kalshi")
    venue.exchange.marks[venue.market_ref] = "0.64"
    market = await open_position(rig, venue, venue.market_ref, 20, venue.crossing_price)
    await rig.carry_out(ProtectDraft(market=market, stop_price=D("0.62")))
    rig.stop_task("reconcile real")
    venue.exchange.marks[venue.market_ref] = "0.10"
    await settle_down(rig, venue)
    rig.clock.advance(5)
    for step in (read_protected_books, fire_stops):
        await step(rig.desk, rig.desk.accounts["real"])
    assert await rig.journal("stop.fired") == []


async def test_a_stop_that_fired_in_part_before_a_rollback_fires_no_more_and_says_what_is_left(
    desk_on, tmp_path
):
    rig, venue = await desk_on("kalshi")
    market = await open_position(rig, venue, venue.market_ref, 20, venue.crossing_price)
    await rig.carry_out(ProtectDraft(market=market, stop_price=D("0.50")))
    await rig.stop()
    copytree(rig.home.path, tmp_path / "copy")
    thin = {"bid": levels(("0.48", 15)), "ask": levels(("0.50", 500))}
    venue.exchange.listings[venue.market_ref].house = thin.get

    async def has_failed():
        await settle_down(rig, venue)
        return await rig.journal("stop.failed", "stop.ended")

    await rig.start()
    await eventually(has_failed)
    await rig.stop()
    rmtree(rig.home.path)
    copytree(tmp_path / "copy", rig.home.path)
    await rig.start()
    assert await settle_down(rig, venue) == [5]
    await rig.operator.overview()
    await rig.act(Resume())
    [entry] = await eventually(has_failed)
    assert ("leaves 5 YES" in entry.summary, await venue.received()) == (True, 2)


async def test_prophetx_has_no_sell_and_says_so_before_anything_is_signed(desk_on):
    rig, venue = await desk_on("parlayx prophetx")
    market = await open_position(rig, venue, venue.market_ref, 16, venue.crossing_price, tif="fok")
    waiting = await (await rig.add_agent("next")).place(16, venue.resting_price, symbol=venue.market_ref)
    for look in (
        rig.operator.ticket(waiting.pending_id, stop_price=D("0.375")),
        rig.operator.draft(CloseDraft(market=market)),
        rig.operator.plan(ProtectDraft(market=market, stop_price=D("0.50"))),
    ):
        with refused(Code.NOT_SUPPORTED) as caught:
            await look
        assert "buy the other side" in caught.value.cause
    [left] = (await rig.carry_out(FlattenDraft())).positions_left
    assert "ProphetX has no sell" in left and await venue.received() == 1


@pytest.mark.parametrize(
    ("action", "price", "stop", "later", "side"),
    [("buy", 50_001, 49_000, 48_900, ASK), ("sell", 50_000, 51_000, 51_100, BID)],
)
async def test_a_perpetual_on_nord_long_and_short(desk_on, action, price, stop, later, side):
    rig, venue = await desk_on("nord")
    market = await open_position(rig, venue, venue.market_ref, "0.0005", price, action=action)
    await rig.send(CloseDraft(market=market, count=D("0.0002")))
    await settle_down(rig, venue)
    await rig.carry_out(ProtectDraft(market=market, stop_price=D(stop)))
    for order in venue.engine.resting(market=BTC):
        order.reason = "Canceled"
    for house_side, ticks in ((BID, -10), (ASK, 10)):
        venue.engine.trade_as(HOUSE, BTC, house_side, later * 10 + ticks, 1000)
    await stop_ends(rig, venue)
    # By field number: the side, the fill mode (2 is IOC), reduce-only and the size.
    sent = [[fields.get(number, 0) for number in (3, 4, 5, 7)] for fields in venue.engine.placements[1:]]
    assert sent == [[side, 2, 1, 20], [side, 2, 1, 30]]


async def test_a_position_in_an_rfq_market_on_nord_is_left_for_nord_to_close(desk_on):
    rig, venue = await desk_on("nord")
    for account, side in ((HOUSE, ASK), (ACCOUNT, BID)):
        venue.engine.trade_as(account, SOL_RFQ, side, 10_000, 100)
    assert await settle_down(rig, venue) == [1]
    for look in (
        rig.operator.draft(CloseDraft(market="SOLUSD", limit_price=D(99))),
        rig.operator.plan(ProtectDraft(market="SOLUSD", stop_price=D(90))),
    ):
        with refused(Code.NOT_SUPPORTED) as caught:
            await look
        assert "Close it there" in caught.value.cause
    plan = await rig.operator.plan(FlattenDraft())
    assert [fact.label for fact in plan.facts] == ["First", "Unpriced", "Cannot close"]
    [left] = (await rig.act(plan.action)).positions_left
    assert "Close it there" in left and venue.engine.placements == []


@pytest.mark.parametrize(
    ("symbol", "action", "price", "stop", "later"),
    [
        (FUTURE, "buy", "42.05", "41", "40.90"),
        (FUTURE, "sell", "41.95", "43", "43.10"),
        (RFQ, "buy", None, "2380", "2375"),
        (RFQ, "sell", None, "2420", "2425"),
    ],
)
async def test_paper_futures_and_rfq_long_and_short(rig, symbol, action, price, stop, later):
    count = D(1 if price else "0.1")
    market = await open_position(rig, None, symbol, 5 * count, price, action=action)
    outcome = await rig.send(CloseDraft(market=market, count=2 * count))
    assert outcome.request.legs[0].terms.reduce_only
    assert await settle_down(rig) == [3 * count * (1 if action == "buy" else -1)]
    await rig.carry_out(ProtectDraft(market=market, stop_price=D(stop)))
    await rig.move_price(later, symbol)
    await stop_ends(rig)
