"""An Alpaca account behind the whole server, traded by agents of the plain toolset over MCP."""

import asyncio
import logging
import re
from contextlib import suppress
from decimal import Decimal

import pytest
from starlette.responses import JSONResponse

from signoff_server.venues.alpaca.rate_limit import RateLimit
from signoff_shared.api.actions import Halt
from signoff_shared.errors import Refusal
from tests.support.rig import eventually
from tests.tools.connection import approve, pick
from tests.venues.alpaca.listings import AAPL, BTC, OPTION, SPY
from tests.venues.alpaca.rig import serving
from tests.venues.alpaca.trading_routes import ACCOUNT, CANCEL, ORDERS, PLACE, POSITIONS

D = Decimal
FREE = {"approval": "auto", "max_order_usd": 50_000, "max_daily_usd": 500_000}


async def preview(agent, action, count, limit_price=None, symbol=AAPL, **more):
    order = {"symbol": symbol, "action": action, "count": count, "limit_price": limit_price}
    return await agent.ok("preview_order", **order, **more)


async def place(agent, *terms, **more):
    return await agent.ok(
        "place_order", confirm_token=(await preview(agent, *terms, **more))["confirm_token"]
    )


async def attempt(agent, previewed):
    """The status of an order that may be refused at any step."""
    body, is_error = await agent.call("place_order", confirm_token=previewed["confirm_token"])
    return "failed" if is_error else body["status"]


async def status_of(agent, placed, **more):
    return (await agent.ok("get_request", pending_id=placed["pending_id"], **more))["status"]


@pytest.mark.parametrize(
    ("query", "symbol", "ask", "unit"),
    [("apple", AAPL, "200.02", "shares"), ("bitcoin", BTC, "80010", "BTC")],
)
async def test_fifty_dollars_is_bought_with_approval_and_all_sold_again(
    broker, rig, query, symbol, ask, unit
):
    scout = await rig.plain()
    [market] = (await scout.ok("find_markets", query=query))["markets"]
    assert market["symbol"] == symbol
    shown = await scout.ok("preview_order", symbol=symbol, action="buy", amount_usd=50)
    assert unit in shown["summary"]
    placed = await scout.ok("place_order", confirm_token=shown["confirm_token"])
    ticket = await rig.operator.ticket(placed["pending_id"])
    assert ("IEX" in ticket.model_dump_json()) == (symbol == AAPL) and broker.orders == {}
    await approve(rig, placed)
    await status_of(scout, placed, wait_s=5)
    order = broker.last_order
    assert order.type == "limit" and D(ask) <= order.limit_price <= D(ask) * D("1.02")
    assert 49 < order.qty * order.limit_price <= 50
    await rig.catch_up(10)
    assert await status_of(scout, placed) == "filled"

    [position] = (await scout.ok("get_portfolio"))["positions"]
    assert D(position["count"]) == broker.held()[symbol]
    sale = await place(scout, "sell", position["count"], symbol=symbol)
    await approve(rig, sale)
    await status_of(scout, sale, wait_s=5)
    await rig.catch_up(10)
    assert broker.held() == await rig.held() == {}
    assert re.findall(r".{30}\b(?:YES|NO|yes|contracts?)\b.{30}", " ".join(scout.answers)) == []


async def test_a_lost_reply_is_found_after_a_restart_and_never_resent(alpaca, broker, rig):
    scout = await rig.plain(**FREE)
    alpaca.drop_replies(times=9)
    token = (await preview(scout, "buy", 3, "200.10"))["confirm_token"]
    placed = await scout.ok("place_order", confirm_token=token)
    await rig.tick()  # the look-up's 404 settles nothing
    again = await scout.ok("place_order", confirm_token=token)
    assert pick(again, "status", "replayed", "pending_id") == ("unknown", True, placed["pending_id"])
    await rig.restart()
    await rig.catch_up()
    assert await rig.held() == {(AAPL, "scout"): 3}
    assert len(alpaca.received()) == 1 and await rig.journal("order.outside") == []


async def test_an_order_stays_open_until_a_read_shows_its_cancel(alpaca, broker, rig):
    scout = await rig.plain(**FREE)
    placed = await place(scout, "buy", 10, 195)
    await rig.catch_up()
    broker.cancel_s = 20
    await scout.call("cancel", order_id=placed["order_id"])
    await rig.catch_up(5)
    assert (broker.last_order.status, await status_of(scout, placed)) == ("pending_cancel", "open")
    broker.fill(broker.last_order.id, 4)
    await rig.catch_up(20)
    after = await scout.ok("get_request", pending_id=placed["pending_id"])
    assert pick(after, "status", "filled_count") == ("canceled", "4")
    assert await rig.held() == {(AAPL, "scout"): 4}


async def test_a_replaced_order_stays_its_agents_and_a_halt_reaches_its_successor(alpaca, broker, rig):
    scout = await rig.plain(**FREE)
    outside = broker.place(SPY, "buy", 1, 400)
    placed = await place(scout, "buy", 10, 195)
    successor = broker.replace(broker.last_order.id, limit_price=196)
    broker.fill(successor.id, 3)
    await rig.catch_up(5)
    assert await rig.held() == {(AAPL, "scout"): 3} and await status_of(scout, placed) == "open"
    alpaca.lag_s = 0
    await rig.act(Halt())
    await rig.catch_up()
    assert broker.open_orders() == [outside] and await status_of(scout, placed) == "canceled"


async def test_a_halt_cancels_everything_though_reads_have_spent_their_part_of_the_budget(
    alpaca, broker, rig
):
    alpaca.lag_s = 0
    scout = await rig.plain(**FREE)
    for price in range(190, 198):
        await place(scout, "buy", 1, price)
    alpaca.leave_calls(45)
    for _ in range(15):
        await rig.catch_up(3)
    told = await scout.call("preview_order", symbol=SPY, action="buy", count=1)
    assert "rate limit" in str(told)
    await rig.act(Halt())

    async def all_canceled():
        return not broker.open_orders() and not (await rig.operator.overview()).orders

    await eventually(all_canceled)
    assert len(alpaca.received(CANCEL)) == 8 and 429 not in {call.status for call in alpaca.calls}


async def test_a_halt_waits_for_a_batch_of_cancels_that_the_rate_limit_slows(
    alpaca, broker, rig, monkeypatch
):
    alpaca.lag_s = 0
    for price in range(180, 195):
        broker.place(AAPL, "buy", 1, price)
    await rig.catch_up()
    take, turn = RateLimit.take, asyncio.Lock()

    async def take_slowly(limit, *cost, urgent=False):
        async with turn:
            await asyncio.sleep(0.06 * urgent)
        await take(limit, *cost, urgent=urgent)

    monkeypatch.setattr(RateLimit, "take", take_slowly)
    monkeypatch.setattr("signoff_server.desk.execution.confirm_cancels.QUIET_S", 0.8)
    outcome = await rig.act(Halt(outside_too=True))
    assert (outcome.unresolved, outcome.orders_left) == ([], [])


@pytest.mark.parametrize("lags_s", [{POSITIONS: 4}, {ORDERS: 4}], ids=["positions", "orders"])
async def test_shares_are_sold_once_and_never_short(alpaca, broker, rig, lags_s):
    scout, wide = await rig.plain(**FREE), await rig.plain("wide", account_wide=True, **FREE)
    body, is_error = await scout.call("preview_order", symbol=AAPL, action="sell", count=1)
    assert body["code" if is_error else "refusal_code"] == "insufficient_position"
    await place(scout, "buy", 10)
    await rig.catch_up(10)
    alpaca.lags_s = lags_s
    sales = [(agent, await preview(agent, "sell", 10, 199)) for agent in (scout, wide, scout, wide, scout)]
    await asyncio.gather(*(attempt(*sale) for sale in sales[:2]))
    for sale in sales[2:]:
        assert await attempt(*sale) == "failed"
        await rig.catch_up(1.5)
    assert (broker.held(), broker.shorts, len(alpaca.received())) == ({}, [], 2)


async def test_an_approved_sale_is_not_sent_once_the_owner_has_sold_the_shares(alpaca, broker, rig):
    scout = await rig.plain(max_order_usd=5000, max_daily_usd=5000)
    bought = await place(scout, "buy", 10)
    await approve(rig, bought)
    await status_of(scout, bought, wait_s=5)
    await rig.catch_up(10)
    sale = await place(scout, "sell", 10, 199)
    yes = await rig.approval((await rig.operator.story(sale["pending_id"])).request)
    alpaca.lags_s = {POSITIONS: 4}
    broker.place(AAPL, "sell", 10)
    rig.clock.advance(1)  # the desk has not looked since, and Alpaca's positions still show them
    await rig.act(yes)
    assert await status_of(scout, sale, wait_s=5) == "failed"
    assert (broker.shorts, len(alpaca.received())) == ([], 1)


@pytest.mark.parametrize(
    ("limit_price", "lags_s"), [("200.10", {ACCOUNT: 4}), ("199", {ORDERS: 4})], ids=["filling", "resting"]
)
async def test_two_agents_never_spend_the_same_cash(alpaca, broker, rig, limit_price, lags_s):
    agents = [await rig.plain(name, **FREE) for name in ("scout", "rival")]
    alpaca.lags_s = lags_s
    buys = [(agent, await preview(agent, "buy", 30, limit_price)) for agent in agents * 3]  # $6,000 each
    await asyncio.gather(*(attempt(*buy) for buy in buys[:2]))
    for buy in buys[2:]:
        assert await attempt(*buy) == "failed"
        await rig.catch_up(1.2)
    assert len(alpaca.received()) == 1
    await rig.catch_up(10)
    await place(agents[1], "buy", 7, symbol=SPY)  # what is left is not held back
    broker.quote(AAPL, 198)
    assert broker.held() == {AAPL: 30, SPY: 7} and broker.ledger.lowest_cash_usd > 0


@pytest.mark.parametrize("action", ["buy", "sell"])
async def test_a_sudden_restart_forgets_no_fill_that_reads_do_not_show_yet(alpaca, broker, rig, action):
    scout = await rig.add_agent(**FREE)
    if action == "sell":
        await scout.place(30, "200.10", symbol=AAPL)
        await rig.catch_up(10)
    alpaca.lags_s = {ACCOUNT: 4, POSITIONS: 4}
    terms = {"price": "200.10" if action == "buy" else 199, "symbol": AAPL, "action": action}
    await scout.place(30, **terms)
    sent = len(alpaca.received())
    await rig.catch_up()
    await rig.stop()
    await rig.start(is_sudden=True)
    for _ in range(2):
        with suppress(Refusal):
            await scout.place(30, **terms)
        await rig.catch_up()
    assert (len(alpaca.received()), broker.shorts) == (sent, []) and broker.ledger.lowest_cash_usd > 0


async def test_neither_a_short_sales_proceeds_nor_an_outside_orders_cash_is_spent(alpaca, broker, rig):
    broker.place(SPY, "sell", 10)  # cash is now $14,999.90
    broker.place(BTC, "buy", "0.05", 60_000)
    await rig.catch_up(10)
    scout = await rig.plain(**FREE)
    assert await attempt(scout, await preview(scout, "buy", 36, "200.10")) == "failed"
    assert await attempt(scout, await preview(scout, "buy", 34, "200.10")) != "failed"
    assert await attempt(scout, await preview(scout, "buy", "0.1", symbol=SPY)) == "pending_approval"
    assert broker.held() == {SPY: -10, AAPL: 34}


async def test_an_option_is_refused_by_name_even_if_the_account_holds_it(alpaca, broker, rig):
    scout = await rig.plain(account_wide=True, **FREE)
    for action in ("buy", "sell"):
        for limit_price in (5, None):
            order = {"symbol": OPTION, "action": action, "count": 1, "limit_price": limit_price}
            body, is_error = await scout.call("preview_order", **order)
            assert "does not trade options" in body["error" if is_error else "route_reason"]
        broker.place(OPTION, "buy", 1)
        await rig.catch_up(10)
    assert alpaca.received() == []


async def test_a_paper_key_on_the_live_host_is_named_to_the_operator_and_the_agent(alpaca, tmp_path):
    alpaca.environment = "live"
    async with serving(alpaca, tmp_path, key="demo") as rig:
        scout = await rig.plain()
        assert "paper key" in str(await scout.call("find_markets", query="apple"))
        assert "paper key" in (await rig.operator.overview()).model_dump_json()


async def test_an_account_is_read_only_until_trading_is_set(alpaca, broker, tmp_path):
    outside = broker.place(AAPL, "buy", 1, 150)
    async with serving(alpaca, tmp_path, trading=False) as rig:
        await rig.catch_up()
        scout = await rig.plain(account_wide=True, **FREE)
        token = (await preview(scout, "buy", 1))["confirm_token"]
        await scout.refused("trading_disabled", "place_order", confirm_token=token)
        await rig.act(Halt())
        await rig.catch_up()
    assert outside.is_open and all(call.route.startswith("GET") for call in alpaca.calls)


async def test_the_secret_shows_nowhere_even_if_alpaca_repeats_it(alpaca, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    secret = alpaca.keys["demo"][1]
    async with serving(alpaca, tmp_path) as rig:
        scout = await rig.plain(**FREE)
        echo = JSONResponse({"code": 42210000, "message": f"bad key {secret}"}, 422)
        alpaca.fail(PLACE, echo)
        await attempt(scout, await preview(scout, "buy", 1))
        alpaca.fail(POSITIONS, echo, times=99)
        await rig.catch_up(10)
        await scout.call("get_portfolio")
        shown = [scout.answers, await rig.journal(), await rig.operator.overview()]
    assert all("bad key [secret]" in str(each) for each in shown)
    files = [file.read_bytes() for file in rig.home.path.rglob("*") if file.is_file()]
    assert secret not in str([shown, caplog.text, files, [call.query for call in alpaca.calls]])
