"""A whole home is copied, the server goes on, and the copy is put back. On each venue."""

import asyncio
from contextlib import AsyncExitStack
from decimal import Decimal
from shutil import copytree, rmtree

import pytest
import tomli_w
from starlette.responses import JSONResponse

from signoff_shared.api.actions import Resume
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from tests.support.rig import ManualClock, Rig, eventually, refused
from tests.venues.alpaca import harness as alpaca
from tests.venues.alpaca.stand_in import StandIn
from tests.venues.alpaca.timeline import MONDAY_MORNING_NS
from tests.venues.kalshi import harness as kalshi
from tests.venues.kalshi.listings import FED
from tests.venues.nord.harness import NordHarness
from tests.venues.parlayx import harness as parlayx
from tests.venues.polymarket import harness as polymarket
from tests.venues.sphinx import harness as sphinx

SHOW_IDS = ("kalshi", "nord", "parlayx kalshi", "alpaca")
FALL_BEHIND = {
    "kalshi": lambda venue: setattr(venue.routes, "lag_s", 3),
    "nord": lambda venue: venue.nord.lag(),
    "polymarket": lambda venue: venue.world.lag(),
}


async def open_venue(name, stack, folder):
    """Returns its harness, and the table of an account there."""
    home = folder / "home"
    if name == "kalshi":
        harness = await stack.enter_async_context(kalshi.connected(folder))
        return harness, harness.stand_in.settings(harness.served.url, folder)
    if name == "alpaca":
        stand_in = await stack.enter_async_context(StandIn(ManualClock(MONDAY_MORNING_NS), cash_usd=50_000))
        return await stack.enter_async_context(alpaca.connected(stand_in, folder)), stand_in.settings(folder)
    if name == "polymarket":
        harness = await stack.enter_async_context(polymarket.connected(folder))
        return harness, polymarket.account_table(harness.served.url, home)
    if name == "nord":
        harness = NordHarness(folder)
        await stack.enter_async_context(harness.served)
        return harness, harness.settings
    if name == "sphinx":
        far = await stack.enter_async_context(Rig(folder / "far"))
        harness = await stack.enter_async_context(sphinx.connected(folder, far))
        return harness, harness.table()
    exchange = name.removeprefix("parlayx ")
    harness = await stack.enter_async_context(parlayx.connected(exchange, folder))
    return harness, parlayx.account_table(exchange, harness.served.url, home)


@pytest.mark.parametrize("name", [*SHOW_IDS, "polymarket", "parlayx polymarket", "sphinx"])
async def test_nothing_is_sent_twice_and_nothing_lost_is_left_resting(name, tmp_path):
    async with AsyncExitStack() as stack:
        venue, table = await open_venue(name, stack, tmp_path)
        rig = Rig(tmp_path / "home", tomli_w.dumps({"accounts": {"real": table}}), venue.clock)
        await stack.enter_async_context(rig)
        caps = {"max_order_usd": 10_000, "max_daily_usd": 50_000}
        slow, fast = await rig.add_agent("slow", **caps), await rig.add_agent("fast", approval="auto", **caps)
        market, count = {"symbol": venue.market_ref}, venue.count

        async def place_by_rule(client_order_id, times=3):
            request = await fast.place(
                times * count, venue.resting_price, client_order_id=client_order_id, **market
            )
            return await rig.approve(request) if request.state == "pending" else request  # with no quote

        waiting = [
            await slow.place(count, venue.resting_price, **market),
            await slow.place(2 * count, venue.crossing_price, tif=venue.crossing_tif, **market),
        ]
        await rig.stop()
        copytree(rig.home.path, tmp_path / "copy")
        await rig.start()
        for request in waiting:
            assert (await rig.approve(request)).state == "accepted"
        assert (await place_by_rule("once")).state == "accepted"
        await rig.stop()
        venue.clock.advance(3)
        await venue.catch_up()
        rmtree(rig.home.path)
        copytree(tmp_path / "copy", rig.home.path)

        await rig.start()
        for _ in range(2):
            await rig.tick()
            venue.clock.advance(3)
        for request in waiting:
            assert (await rig.read(request)).state == "accepted"
            with refused(Code.NOT_PENDING):
                await rig.approve(request)
        overview = await rig.operator.overview()
        assert overview.state == "halted" and "rolled back" in overview.halts[0].reason
        assert await rig.desk.accounts["real"].venue.open_orders() == []
        assert [(each.agent, each.count) for each in overview.positions[0].holders] == [("slow", 2 * count)]

        await rig.act(Resume())
        assert (await place_by_rule("once")).state == ("accepted" if name in SHOW_IDS else "unknown")
        assert await venue.received() == 3
        assert (await place_by_rule("new", times=1)).state == "accepted"
        assert await venue.received() == 4


@pytest.mark.parametrize("is_request_lost", [False, True])
async def test_an_order_approved_at_a_better_price_is_not_sent_again(is_request_lost, tmp_path):
    async with AsyncExitStack() as stack:
        venue, table = await open_venue("polymarket", stack, tmp_path)
        rig = Rig(tmp_path / "home", tomli_w.dumps({"accounts": {"real": table}}), venue.clock)
        await stack.enter_async_context(rig)
        agent = await rig.add_agent()

        def ask():
            terms = 2 * venue.count, venue.resting_price
            return agent.place(*terms, symbol=venue.market_ref, client_order_id="once")

        await rig.tick()
        if not is_request_lost:
            await ask()
        await rig.stop()
        copytree(rig.home.path, tmp_path / "copy")
        await rig.start()
        better = venue.resting_price - Decimal("0.03")
        assert (await rig.approve(await ask(), venue.count, limit_price=better)).state == "accepted"
        await rig.stop()
        venue.clock.advance(3)
        await venue.catch_up()
        rmtree(rig.home.path)
        copytree(tmp_path / "copy", rig.home.path)

        await rig.start()
        await rig.tick()
        request = await ask()
        assert (await rig.approve(request) if is_request_lost else request).state == "unknown"
        assert await venue.received() == 1
        assert [order.agent for order in (await rig.operator.overview()).orders] == [None]


@pytest.mark.parametrize(
    ("name", "fills"), [("kalshi", False), ("nord", True), ("polymarket", False), ("polymarket", True)]
)
async def test_a_retry_waits_out_the_read_lag_and_a_new_order_does_not(name, fills, tmp_path):
    async with AsyncExitStack() as stack:
        venue, table = await open_venue(name, stack, tmp_path)
        rig = Rig(tmp_path / "home", tomli_w.dumps({"accounts": {"real": table}}), venue.clock)
        await stack.enter_async_context(rig)
        agent, market = await rig.add_agent(approval="auto"), {"symbol": venue.market_ref}
        price, tif = (venue.crossing_price, venue.crossing_tif) if fills else (venue.resting_price, "gtc")

        def place_once():
            return agent.place(2 * venue.count, price, tif=tif, client_order_id="once", **market)

        await rig.tick()
        await rig.stop()
        copytree(rig.home.path, tmp_path / "copy")
        await rig.start()
        FALL_BEHIND[name](venue)
        assert (await place_once()).state == "accepted"
        await rig.stop()
        rmtree(rig.home.path)
        copytree(tmp_path / "copy", rig.home.path)

        await rig.start(is_sudden=True)
        await rig.tick()
        venue.clock.advance(2)
        retry = asyncio.create_task(place_once())
        await eventually(lambda: rig.journal("request.approved"))
        assert (await agent.place(venue.count, venue.resting_price, **market)).state == "accepted"
        assert await venue.received() == 2

        await venue.catch_up()
        await rig.tick()  # which takes the lost order for an outside one
        venue.clock.advance(rig.desk.accounts["real"].capabilities.read_lag_ns / SECOND_NS - 2)
        assert (await retry).state == ("accepted" if name in SHOW_IDS else "unknown")
        assert await venue.received() == 2


@pytest.mark.parametrize("status", [404, 400], ids=["missing", "failing"])
@pytest.mark.parametrize(
    ("is_by_hand", "is_read_later", "state", "owner"),
    [
        (True, True, "pending", None),
        (False, True, "accepted", "scout"),
        (True, False, "unknown", None),
        (False, False, "unknown", None),
    ],
)
async def test_fills_whose_order_cannot_be_read_are_not_guessed_at(
    status, is_by_hand, is_read_later, state, owner, tmp_path
):
    async with AsyncExitStack() as stack:
        venue, table = await open_venue("kalshi", stack, tmp_path)
        rig = Rig(tmp_path / "home", tomli_w.dumps({"accounts": {"real": table}}), venue.clock)
        await stack.enter_async_context(rig)
        await rig.tick()
        request = await (await rig.add_agent()).place(3, "0.63", symbol=FED)
        await rig.stop()
        copytree(rig.home.path, tmp_path / "copy")
        if is_by_hand:
            venue.stand_in.exchange.place_outside(FED, "bid", 3, "0.63")
        else:
            await rig.start()
            await rig.approve(request)
            await rig.stop()
        await venue.catch_up()
        rmtree(rig.home.path)
        copytree(tmp_path / "copy", rig.home.path)

        venue.stand_in.fail("GET /portfolio/orders/{order_id}", JSONResponse({}, status), times=999)
        await rig.start(is_sudden=True)
        await rig.tick()
        if is_read_later:
            venue.stand_in.faults.clear()
        venue.clock.advance(10)
        await rig.tick()

        assert ((await rig.read(request)).state, await rig.held()) == (state, {(FED, owner): 3})
        assert await venue.received() == (0 if is_by_hand else 1)
