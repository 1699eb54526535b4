"""The toolset on accounts at real venues' stand-ins: through ParlayX, and direct."""

from decimal import Decimal

from signoff_shared.api.actions import Halt, Resume
from signoff_shared.policy import Scope
from tests.support.rig import ManualClock, Rig
from tests.tools.connection import pick
from tests.tools.parlayx.client import bid, doge, later, shares, stake, toml
from tests.venues.kalshi import listings as kalshi_listings
from tests.venues.kalshi import stand_in as kalshi_stand_in
from tests.venues.parlayx import listings
from tests.venues.parlayx.stand_in import error
from tests.venues.polymarket import harness as polymarket_harness
from tests.venues.polymarket import standin as polymarket_stand_in
from tests.venues.support import DroppedReply, Loopback


async def test_a_stake_is_moved_down_the_ladder_and_its_ticket_says_that_there_is_no_quote(live, punter):
    rig = await live(("prophetx",))
    agent = await punter(rig)
    assert "0.400000" in (await agent.ok("prophetx_get_ladder"))["prices"]
    parked = await agent.ok("prophetx_submit_order", **stake("0.45", strike=listings.UNDER_STRIKE))
    assert pick(parked, "status", "price", "quantity") == ("PENDING", "0.413223", 25)
    ticket = await rig.operator.ticket(parked["approval"]["pendingId"])
    [leg] = ticket.request.legs
    assert [warning.name for warning in ticket.warnings] == ["no_quote"] and ticket.blocker is None
    assert (ticket.legs[0].figures.mark, leg.notional_usd) == (None, 25)
    assert ticket.legs[0].facts[0].sentence[0].text == "? There is no book to walk"
    assert leg.terms.side == "no"
    assert leg.instrument.title == "YES = Over, NO = Under. Royals @ Tigers: Total runs O/U 8.5"

    await agent.approve(parked)
    sent = {"strikeId": listings.UNDER_STRIKE, "price": "0.413223", "quantity": 25, "postOnly": False}
    assert [call.body for call in rig.stand_in.submitted()] == [sent | {"timeInForce": {"type": "GTC"}}]
    rig.stand_in.exchanges["prophetx"].marks[listings.UNDER_STRIKE] = "0.5"
    await later(rig)
    assert pick(await agent.order("prophetx", parked), "status", "filledQuantity") == ("FILLED", 25)
    [held] = (await agent.ok("prophetx_list_positions", strikeId=listings.UNDER_STRIKE))["positions"]
    assert pick(held, "size", "averagePrice", "mark", "unrealizedPnlUsd") == ("62.5", "0.4", "0.5", "6.25")
    assert (await rig.operator.overview()).accounts[0].day_pnl_usd == Decimal("6.25")

    dated = {"type": "GTD", "expiresAt": "2026-03-02T15:00:00.000Z"}
    single = await agent.placed("prophetx", stake(timeInForce=dated))
    assert (await agent.order("prophetx", single))["timeInForce"] == dated
    for name, arguments, words in [
        ("prophetx_submit_orders", {"orders": [stake(), stake(timeInForce=dated)]}, "not a batch policy"),
        (
            "prophetx_submit_orders",
            {"orders": [stake(), stake(timeInForce="FOK", postOnly=True)]},
            "postOnly",
        ),
        ("prophetx_submit_order", stake(timeInForce={"type": "FOK"}, postOnly=True), "postOnly"),
        ("prophetx_submit_order", stake(quantity=1.005), "whole cents"),
        ("prophetx_submit_order", stake("0.001"), "nearest valid"),
    ]:
        assert words in await agent.error("INVALID_REQUEST", name, **arguments)
    assert len(rig.stand_in.submitted()) == 2 and await agent.statuses("prophetx", status="PENDING") == []


async def test_a_position_that_vanishes_unexplained_stops_new_risk_until_an_operator_looks(live, punter):
    rig = await live(("kalshi",))
    agent, order = await punter(rig, approval="auto"), bid("0.625", ticker=listings.TICKER)
    await agent.approve(await agent.ok("kalshi_submit_order", **order))
    await later(rig)
    rig.stand_in.exchanges["kalshi"].held.clear()  # as when its market settles
    for _ in range(2):
        await later(rig, 75)
    assert "differs from its fills" in await agent.error("FORBIDDEN", "kalshi_submit_order", **order)
    assert len((await rig.operator.overview()).accounts[0].position_breaks) == 1
    await rig.act(Resume(scope=Scope(account="kalshi")))
    await later(rig, 75)
    assert (await rig.operator.overview()).accounts[0].day_pnl_usd is None
    assert (await agent.ok("kalshi_submit_order", **order))["status"] == "PENDING"


async def test_under_a_position_cap_a_stake_must_be_post_only(live, punter):
    rig = await live(("prophetx",))
    agent = await punter(rig)
    await rig.set_limits("prophetx", max_position_contracts=100)
    assert "past its cap" in await agent.error("FORBIDDEN", "prophetx_submit_order", **stake("0.5"))
    assert (await agent.ok("prophetx_submit_order", **stake("0.5", postOnly=True)))["status"] == "PENDING"


async def test_the_venues_own_mark_stands_in_for_a_quote(live, punter):
    rig = await live(("kalshi",))
    agent = await punter(rig, approval="auto")

    async def submit(price):
        return await agent.ok("kalshi_submit_order", **bid(price, ticker=listings.TICKER))

    first = await submit("0.625")
    assert first["status"] == "PENDING"  # ParlayX gives a mark only with a position
    await agent.approve(first)
    rig.stand_in.exchanges["kalshi"].marks[listings.TICKER] = "0.62"
    await later(rig)

    assert [(await submit(price))["status"] for price in ("0.625", "0.93")] == ["FILLED", "PENDING"]


async def test_a_batch_tells_refused_from_unknown_and_nothing_is_sent_twice(live, punter):
    rig = await live(("prophetx",))
    agent = await punter(rig, approval="auto")
    stand_in, exchange = rig.stand_in, rig.stand_in.exchanges["prophetx"]
    await agent.approve(await agent.ok("prophetx_submit_order", **stake("0.625")))
    await later(rig)
    exchange.marks |= dict.fromkeys(exchange.held, "0.625")
    await later(rig)
    stand_in.fail_next(error(400, "INSUFFICIENT_BALANCE", "No funds", body="x" * 9000), acts=False)
    stand_in.fail_next(DroppedReply(), acts=True)
    batch = {"orders": [stake("0.4"), stake("0.5"), stake("0.625", timeInForce="FOK")], "idempotencyKey": "b"}
    answer = await agent.ok("prophetx_submit_orders", **batch)
    refused, lost = answer["failedOrders"]
    assert [each["error"]["code"] for each in (refused, lost)] == [
        "INSUFFICIENT_BALANCE",
        "ORDER_RECONCILIATION_REQUIRED",
    ]
    assert "No funds" in refused["error"]["message"] and "xxx" not in str(answer)
    assert [each["price"] for each in answer["succeededOrders"]] == ["0.625000"]
    assert [call.body["timeInForce"]["type"] for call in stand_in.submitted()[1:]] == ["GTC", "GTC", "FOK"]

    await rig.served.stop()
    await rig.restart()  # a retry needs neither ParlayX nor anything in memory
    assert (await agent.ok("prophetx_submit_orders", **batch))["failedOrders"] == [refused, lost]
    await rig.served.start()
    await later(rig)
    assert (await agent.order("prophetx", lost))["status"] == "OPEN"
    assert (await rig.act(Halt())).orders_left == []
    assert await agent.statuses("prophetx") == ["FILLED", "CANCELLED", "REJECTED", "FILLED"]
    assert len(stand_in.submitted()) == 4


async def test_a_limitless_replacement_waits_and_is_not_sent_if_the_old_order_fills_first(live, punter):
    rig = await live(("limitless",))
    agent, exchange = await punter(rig), rig.stand_in.exchanges["limitless"]
    listed = (await agent.ok("limitless_list_markets"))["markets"]
    assert listed[-1] == rig.stand_in.limitless[-1]
    assert (await agent.ok("limitless_list_markets", slug=listings.DOGE))["markets"] == listed[-1:]
    old, raced = await agent.placed("limitless", doge()), await agent.placed("limitless", doge("0.4"))

    changes = [{"orderId": each["orderId"], "replacement": doge("0.55", "20")} for each in (old, raced)]
    parked = await agent.ok("limitless_replace_orders", orders=changes, idempotencyKey="r")
    assert [(each["cancelOutcome"], each["replacement"]["status"]) for each in parked["results"]] == [
        ("PENDING", "PENDING")
    ] * 2
    assert [order.status for order in exchange.orders.values()] == ["OPEN"] * 2
    exchange.fill([*exchange.orders.values()][1], 3)  # which Limitless does not tell until the order ends
    await agent.approve(parked)
    replaced, skipped = (await agent.ok("limitless_replace_orders", orders=changes, idempotencyKey="r"))[
        "results"
    ]
    assert pick(replaced, "cancelOutcome", "replacementOutcome") == ("CANCELLED", "ACCEPTED")
    assert pick(skipped, "replacementOutcome", "replacement") == ("REJECTED", None)
    assert "filled further" in skipped["replacementError"]["message"] and len(exchange.orders) == 3
    new = replaced["replacement"]["orderId"]
    assert new != old["orderId"]
    results = (await agent.ok("limitless_cancel_orders", orderId=[new, "no-such-order"]))["results"]
    assert [each["outcome"] for each in results] == ["CANCELLED", "NOT_FOUND"]

    now = {"type": "MARKET", "amount": "2"}
    await agent.placed("limitless", doge(**now, timeInForce={"type": "FAK", "maxFillPrice": "0.625"}))
    sent = rig.stand_in.submitted()[-1].body
    assert (sent["amount"], sent["timeInForce"]["amountUnit"], sent["stpPolicy"]) == (
        "3.2",
        "shares",
        "CANCEL_TAKER",
    )
    for order, words in [
        (doge(**now, timeInForce=None), "maxFillPrice"),
        (doge(**now, timeInForce={"type": "FOK", "maxFillPrice": "0.7"}), "Use FAK"),
        (doge(type="MARKET"), "LIMIT"),
        (doge(amount="4"), "at least 5"),
        (doge(tokenId="800001"), "not an outcome"),
        (doge(stpPolicy="CANCEL_MAKER"), "another agent"),
    ]:
        assert words in await agent.error("INVALID_REQUEST", "limitless_submit_order", **order)


async def test_the_kalshi_and_polymarket_tools_work_on_direct_accounts(stack, punter, tmp_path):
    clock, home = ManualClock(), tmp_path / "home"
    kalshi, polymarket = kalshi_stand_in.StandIn(clock), polymarket_stand_in.StandIn(clock)
    kalshi_url, polymarket_url = [
        (await stack.enter_async_context(Loopback(app))).url for app in (kalshi, polymarket)
    ]
    config = kalshi.config(kalshi_url, tmp_path) + toml(
        "poly", polymarket_harness.account_table(polymarket_url, home)
    )
    rig = await stack.enter_async_context(Rig(home, config, clock))
    await rig.tick()
    agent, ticker, market = (
        await punter(rig),
        kalshi_listings.FED,
        polymarket.world.markets[polymarket_harness.FED],
    )

    [found] = (await agent.ok("lookup_market", slug=polymarket_harness.FED))["markets"]
    yes, no = [outcome["listings"][0]["tokenId"] for outcome in found["outcomes"]]
    assert [yes, no] == market.tokens
    assert await agent.ok("lookup_market", tokenId=no) == await agent.ok(
        "lookup_market", conditionId=market.condition
    )
    for competition in (await agent.ok("list_competitions"))["competitions"]:
        assert (await agent.ok("list_events", competitionId=competition["id"], query="fed"))["events"]

    short = await agent.placed("kalshi", bid("0.60", "10", ticker, side="ASK"))
    quote = await agent.placed("kalshi", bid("0.50", "20", ticker))
    bought, resting = (
        await agent.placed("polymarket", shares("0.39", token=no)),
        await agent.placed("polymarket", shares(token=yes)),
    )
    await later(rig)
    assert pick(await agent.order("kalshi", short), "status", "side", "price") == ("FILLED", "ASK", "0.6")
    assert [
        pick(each, "ticker", "contracts") for each in (await agent.ok("kalshi_list_positions"))["positions"]
    ] == [(ticker, "-10")]
    assert [
        pick(each, "tokenId", "size") for each in (await agent.ok("polymarket_list_positions"))["positions"]
    ] == [(no, "10")]
    assert (await agent.ok("polymarket_get_order_fills", orderId=bought["orderId"]))["fills"][0][
        "price"
    ] == "0.39"
    await agent.error("NOT_FOUND", "kalshi_get_order", orderId=bought["orderId"])
    for exchange in ("kalshi", "polymarket"):
        assert (await agent.ok(f"{exchange}_get_balance"))["available"] > 0

    await agent.approve(
        await agent.ok("kalshi_amend_order", orderId=quote["orderId"], price="0.51", count="20")
    )
    await later(rig)
    assert (await agent.ok("kalshi_decrease_order", orderId=quote["orderId"], remainingCount="5"))["order"][
        "count"
    ] == "5"
    [queued] = (await agent.ok("kalshi_list_order_queue_positions"))["positions"]
    assert queued["orderId"] == quote["orderId"] and queued["queuePosition"] is not None
    assert (await agent.ok("kalshi_cancel_orders"))["cancelled"] == [quote["orderId"]]
    assert (await agent.ok("polymarket_cancel_orders", conditionId=market.condition))["cancelled"] == [
        resting["orderId"]
    ]
    assert [each["account"] for each in (await agent.ok("get_limits"))["accounts"]] == ["poly", "kalshi"]
