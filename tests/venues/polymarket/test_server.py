"""A Polymarket account behind the whole server."""

import json
import logging
from contextlib import asynccontextmanager
from decimal import Decimal

import pytest

from signoff_shared.api.actions import Halt
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from tests.support.rig import ManualClock, Rig, eventually, refused
from tests.tools.connection import approve, over_http, pick
from tests.venues.polymarket.harness import FED, account_table
from tests.venues.polymarket.public_routes import error
from tests.venues.polymarket.standin import CREDENTIALS, SECRETS, StandIn
from tests.venues.polymarket.world import levels
from tests.venues.support import Loopback


class PolymarketRig(Rig):
    """Reconciliation runs when a test says so."""

    standin: StandIn

    async def start(self):
        await super().start()
        self.stop_task("reconcile poly")
        await self.tick()

    @property
    def world(self):
        return self.standin.world

    async def instrument_id(self, symbol=None, account="poly"):
        """The tests trade one market."""
        return await super().instrument_id(self.world.markets[FED].condition, "poly")

    async def later(self, seconds=2):
        self.clock.advance(seconds)
        await self.tick()
        return await self.operator.overview()


@asynccontextmanager
async def serving(home, **changes):
    standin = StandIn(clock := ManualClock())
    async with Loopback(standin) as served:
        lines = [
            f"{name} = {json.dumps(value)}"
            for name, value in account_table(served.url, home, **changes).items()
        ]
        rig = PolymarketRig(home, "\n".join(["[accounts.poly]", *lines]), clock)
        rig.standin = standin
        async with rig:
            yield rig


@pytest.fixture
async def rig(tmp_path):
    async with serving(tmp_path / "home") as rig:
        yield rig


def holders(overview):
    return {holder.agent: holder.count for position in overview.positions for holder in position.holders}


async def test_with_every_reply_dropped_a_cap_of_50_lets_40_through_and_each_order_is_matched(rig):
    agent = await rig.add_agent(approval="auto", max_daily_usd=50)
    rig.standin.drops_every_reply, rig.standin.forgets = True, ("MATCHED",)
    rig.world.lag()
    requests, refusals = [], []
    for attempt in range(10):
        try:
            requests.append(await agent.place(40, "0.50"))
        except Refusal as refusal:
            refusals.append(refusal.code)
        await (rig.restart() if attempt == 5 else rig.later())

    at_venue = list(rig.world.ledger.orders.values())
    assert sum(order["price"] * order["original_size"] for order in at_venue) == 40
    assert (len(rig.standin.bodies()), refusals) == (2, [Code.DAILY_NOTIONAL_EXCEEDED] * 8)
    assert [(await rig.read(request)).state for request in requests] == ["unknown"] * 2

    rig.world.hit(at_venue[0]["id"])
    rig.world.catch_up()
    overview = await rig.later()

    orders = [(await rig.read(request)).legs[0].order for request in requests]
    assert [(order.agent, order.status) for order in orders] == [("scout", "filled"), ("scout", "open")]
    assert (holders(overview), len(rig.standin.bodies())) == ({"scout": 40}, 2)
    assert await rig.journal("order.outside") == []


async def test_maker_fills_count_once_and_one_that_fails_is_taken_back(rig):
    request = await rig.approve(await (await rig.add_agent()).place(40, "0.50"))
    [order_id] = rig.world.ledger.orders
    rig.world.hit(order_id, "12.5")
    doomed = rig.world.hit(order_id, 10)
    for _ in range(2):
        assert holders(await rig.later()) == {"scout": Decimal("22.5")}
    rig.clock.advance(20 * 60)
    rig.world.hit(order_id, 5)
    await rig.later()

    rig.world.fail(doomed)
    await rig.later()
    overview = await rig.later(200)

    fills = (await rig.operator.story(request.pending_id)).fills
    assert [(fill.action, fill.count, fill.tag) for fill in fills] == [
        *(("buy", Decimal(count), "normal") for count in ("12.5", "10", "5")),
        ("sell", 10, "reversal"),
    ]
    assert {(fill.price, fill.fee_usd, fill.is_maker) for fill in fills} == {(Decimal("0.5"), 0, True)}
    assert (holders(overview), overview.halts) == ({"scout": Decimal("17.5")}, [])


async def test_outside_orders_and_fills_are_shown_counted_and_spared_by_a_halt(rig):
    await rig.approve(await (await rig.add_agent()).place(10, "0.51"))
    resting = rig.world.place_outside(FED, "0.50", 20)
    rig.world.place_outside(FED, "0.63", 8)
    overview = await rig.later()
    assert {order.agent: order.count for order in overview.orders} == {"scout": 10, None: 20}
    assert (holders(overview), len(await rig.journal("order.outside"))) == ({None: 8}, 2)

    await rig.operator.act(Halt())
    await rig.tick()

    assert rig.world.live_orders() == [resting]


async def test_a_market_buy_raises_no_alarm_and_settles_while_signoff_is_down(rig):
    await rig.approve(await (await rig.add_agent()).place(10, None))
    await rig.later()
    overview = await rig.later(200)
    assert (holders(overview), overview.halts) == ({"scout": 10}, [])

    await rig.stop()
    rig.world.resolve(FED, 1)
    rig.world.redeem(FED)
    rig.clock.advance(3 * 3600)
    await rig.start()
    overview = await rig.later(200)

    [settled] = await rig.journal("settlement")
    assert (settled.agent, settled.data["price"], overview.positions, overview.halts) == (
        "scout",
        "1",
        [],
        [],
    )
    assert overview.accounts[0].day_pnl_usd == overview.accounts[0].equity_usd - 1000 == Decimal("3.58345")


async def test_with_the_heartbeat_on_the_venue_cancels_once_signoff_is_gone(tmp_path, monkeypatch):
    monkeypatch.setattr("signoff_server.venues.polymarket.live.BEAT_EVERY_S", 0.02)
    async with serving(tmp_path / "home", heartbeat=True) as rig:

        async def has_beaten():
            return rig.standin.beat_at_s == rig.world.now_s

        request = await rig.approve(await (await rig.add_agent()).place(10, "0.50"))
        for _ in range(3):
            await eventually(has_beaten)
            rig.clock.advance(8)
        overview = await rig.later(0)
        assert len(overview.orders) == 1 and "falls silent" in overview.accounts[0].protection

        await rig.stop()
        rig.clock.advance(11)
        await rig.start()

        assert (await rig.read(request)).legs[0].order.status == "canceled"
        assert rig.standin.bodies("DELETE /order") == []


async def test_an_account_is_read_only_until_trading_is_set(tmp_path):
    async with serving(tmp_path / "home", trading=None, heartbeat=True) as rig:
        agent = await rig.add_agent(approval="auto")
        with refused(Code.TRADING_DISABLED):
            await agent.place(10, "0.50")
        account = (await rig.later()).accounts[0]
        assert (account.mode, account.cash_usd) == ("live", 1000)
        assert {call.route.split()[0] for call in rig.standin.calls} == {"GET"}


async def test_the_default_toolset_works_and_no_secret_shows_anywhere(rig, caplog):
    caplog.set_level(logging.DEBUG)
    async with over_http(rig, (await rig.add_agent()).token) as scout:
        [market] = (await scout.ok("list_markets", query="fed march"))["markets"]
        which = pick(market, "instrument_id")[0]
        staged = await scout.stage()
        assert (staged["mode"], rig.standin.bodies()) == ("live", [])
        await approve(rig, await scout.place())
        resting = (await approve(rig, await scout.place(price_pips=5000))).legs[0].order
        await scout.refused("invalid_price", "stage_order", **await scout.order(price_pips=5050))
        rig.standin.answer_next("POST /order", error(400, f"no good: {CREDENTIALS}"))
        turned_down = await scout.place(price_pips=4000)
        await approve(rig, turned_down)
        await rig.later()

        assert "[secret]" in str(await scout.ok("get_request", pending_id=turned_down["pending_id"]))
        [fill], [position] = (
            (await scout.ok("get_fills"))["fills"],
            (await scout.ok("get_positions"))["positions"],
        )
        assert (*pick(fill, "price_pips", "fee_uusdc"), position["yes_position"]) == (6300, 116_550, 10)
        assert (await scout.ok("get_candles", instrument_id=which, countback=2))["bars"][0]["v"] is None
        await scout.ok("cancel_order", order_id=resting.order_id)
        assert rig.world.live_orders() == []

        reads = [tool for tool in scout.tools.values() if tool.name.startswith(("get_", "list_"))]
        for tool in reads:
            needs = tool.input_schema.get("required", [])
            if tool.name != "get_request":
                await scout.ok(tool.name, **dict.fromkeys(needs, which))
        assert len(reads) > 12

        rig.standin.answer_next("GET /data/orders", error(401, f"no good: {CREDENTIALS}"), times=9)
        assert "[secret]" in (await rig.later()).accounts[0].problem
        await scout.refused("venue_unavailable", "get_open_orders")

    files = [path for path in rig.home.path.rglob("*") if path.is_file() and path.name != "wallet.key"]
    shown = [caplog.text, *scout.answers, str(await rig.journal()), str(await rig.operator.overview())]
    everything = " ".join([*shown, *(path.read_bytes().decode("latin-1") for path in files)])
    assert rig.standin.bodies()[0]["order"]["signature"] in everything  # the store is among the files
    assert [secret for secret in SECRETS if secret in everything] == []


@pytest.mark.parametrize("side", ["yes", "no"])
async def test_an_ioc_buy_gets_its_count_even_if_the_price_drops_after_the_check(rig, side):
    market, agent = rig.world.markets[FED], await rig.add_agent()
    market.fee, market.bids, market.asks = None, levels(("0.10", 900)), levels(("0.90", 900))
    await rig.set_limits("poly", max_position_contracts=150)

    def drop_price():
        cheap = ("0.29", "0.30") if side == "yes" else ("0.70", "0.71")
        market.bids, market.asks = (levels((price, 900)) for price in cheap)

    rig.standin.before["POST /order"] = drop_price
    await rig.approve(await agent.place(100, "0.90", side=side, tif="ioc"))

    assert holders(await rig.later()) == {"scout": 100}
    assert (rig.world.ledger.cash, rig.world.live_orders()) == (970, [])


@pytest.mark.parametrize("environment", ["live", "paper"])
async def test_a_fok_buy_is_refused_before_anyone_is_asked(tmp_path, environment):
    async with serving(tmp_path / "home", environment=environment) as rig:
        with refused(Code.NOT_SUPPORTED) as caught:
            await (await rig.add_agent()).place(100, "0.90", tif="fok")
        assert "IOC" in caught.value.hint


async def test_a_refusal_that_comes_as_http_500_frees_its_cash_and_is_not_sent_again(rig):
    agent = await rig.add_agent(approval="auto", max_daily_usd=100)
    said = ("order timed out", "FOK orders are filled or killed", "there are no matching orders")
    requests = []
    for words in (*said, "could not insert order"):
        rig.standin.answer_next("POST /order", error(500, words))
        requests.append(await agent.place(100, "0.63"))
        await rig.later()
    assert [(await rig.read(request)).state for request in requests] == [*["refused"] * 3, "unknown"]
    assert len(rig.standin.bodies()) == 4


async def test_an_order_that_ended_without_a_trace_while_signoff_was_down_can_be_cancelled(rig):
    rig.standin.forgets = ("CANCELED",)
    await rig.approve(await (await rig.add_agent()).place(10, "0.50"))
    await rig.stop()
    rig.world.live_orders()[0]["status"] = "CANCELED"
    await rig.start()
    await rig.operator.act(Halt())
    await rig.later()
    assert (await rig.later(31)).orders == []


async def test_a_partly_filled_order_that_reads_miss_after_a_restart_is_still_reached_by_a_halt(rig):
    await rig.approve(await (await rig.add_agent()).place(100, "0.50"))
    [order_id] = orders = rig.world.ledger.orders
    rig.world.hit(order_id, 10)
    await rig.later()
    await rig.stop()
    missed = orders.pop(order_id)
    rig.clock.advance(60)
    await rig.start()
    orders[order_id] = missed

    await rig.operator.act(Halt())
    await rig.tick()

    assert rig.world.live_orders() == []


async def test_the_fill_of_an_outside_order_that_the_look_up_forgets_is_booked(rig):
    rig.standin.forgets = ("MATCHED",)
    rig.world.place_outside(FED, "0.63", 8)
    assert holders(await rig.later(60)) == {None: 8}


async def test_an_order_buys_the_outcome_on_its_ticket_even_if_gamma_swaps_the_pair(rig):
    market, agent = rig.world.markets[FED], await rig.add_agent()
    market.outcomes = ("Owls", "Foxes")
    first, second = await agent.place(20, "0.30"), await agent.place(20, "0.31")
    market.in_gamma = {"outcomes": '["Foxes", "Owls"]', "clobTokenIds": json.dumps(market.tokens[::-1])}
    await rig.later(20)
    await rig.approve(first)

    await rig.restart()
    await rig.approve(second)

    assert [order["outcome"] for order in rig.world.ledger.orders.values()] == ["Owls", "Owls"]
