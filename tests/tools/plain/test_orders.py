"""From a person's words to an order, with arguments as models really send them."""

import asyncio
import json
from decimal import Decimal as D
from unittest.mock import AsyncMock

from signoff_server.desk.marketdata.searching import key_words
from signoff_server.desk.queries.portfolio import Portfolio
from signoff_server.tools.plain.errors import reworded
from signoff_shared.api.actions import Reject
from signoff_shared.codes import Code
from tests.support.rig import EVENT, PERP, yes_to
from tests.tools.connection import approve, over_http, pick
from tests.tools.plain.orders import place, preview

ARGUMENTS = {
    "find_markets": "query limit cursor",
    "get_market": "symbol",
    "get_portfolio": "",
    "get_limits": "",
    "get_results": "since",
    "preview_order": "symbol action count amount_usd side limit_price tif reduce_only",
    "place_order": "confirm_token client_order_id rationale probability",
    "get_request": "pending_id wait_s",
    "list_orders": "",
    "cancel": "order_id pending_id",
    "set_deadman": "ttl_s",
}


async def test_the_tools_are_few_and_small_and_refuse_a_misspelt_argument_by_name(plain):
    agent = await plain()
    assert {name: " ".join(t.input_schema["properties"]) for name, t in agent.tools.items()} == ARGUMENTS
    shown = [
        {"name": t.name, "description": t.description, "inputSchema": t.input_schema}
        for t in agent.tools.values()
    ]
    assert len(json.dumps(shown).encode()) <= 7000
    told = await agent.refused("invalid_argument", "preview_order", symbol=EVENT, action="buy", limit_prcie=1)
    assert "limit_prcie is not a known key. Did you mean limit_price?" in told["error"]


async def test_twenty_dollars_of_the_fed_cut_is_parked_in_three_calls(rig, plain):
    agent = await plain()
    [market] = (await agent.ok("find_markets", query="buy $20 of the Fed cut"))["markets"]
    assert pick(market, "symbol", "bid", "ask", "mark") == (EVENT, "0.61", "0.63", "0.62")
    assert market["sides"][1] == {"side": "no", "bid": "0.37", "ask": "0.39"}

    shown = await agent.ok("preview_order", symbol=market["symbol"], action="buy", amount_usd="$20")
    # 2% above the ask of $0.63 is a limit of $0.6426, at which $20 buys 31.
    assert pick(shown, "count", "limit_price", "notional_usd") == ("31", "0.6426", "19.9206")
    assert pick(shown, "route", "fills_now") == ("needs_approval", {"count": "31", "average_price": "0.63"})

    token = shown["confirm_token"]
    parked = await agent.ok("place_order", confirm_token=token, rationale="Soft CPI", probability="70%")
    assert pick(parked, "status", "pending_id", "expires_at") == (
        "pending_approval",
        1,
        "2026-03-02T14:15:00.000Z",
    )
    [request] = (await rig.operator.overview()).waiting
    assert (request.rationale, request.notional_usd, rig.received()) == ("Soft CPI", D("19.9206"), [])
    assert (await rig.journal("request.submitted"))[0].data["probabilities"] == ["0.7"]


def test_key_words():
    for text, words in {
        "Will the Fed cut?": "Fed cut",
        "Sell 100 YES shares of the Fed cut": "Fed cut",
        "buy 20 dollars worth of rain in NYC": "rain NYC",
        "Bitcoin above $100,000": "Bitcoin above $100,000",
        "https://kalshi.com/markets/kxfed/fed?x=1": "https://kalshi.com/markets/kxfed/fed?x=1",
        "A": "A",
    }.items():
        assert " ".join(key_words(text)) == words


async def test_a_search_forgives_plurals_says_when_it_is_partial_and_pages(plain):
    agent = await plain()
    for query, is_partial in {
        "fed rate cuts": False,
        "Fed interest rate cut": True,
        "fed-cut-1": False,
    }.items():
        found = await agent.ok("find_markets", query=query)
        assert (found["markets"][0]["symbol"], "Not all" in found["next_step"]) == (EVENT, is_partial), query
    nothing = await agent.ok("find_markets", query="zebra crossing")
    assert nothing["markets"] == [] and "other words" in nothing["next_step"]

    first = await agent.ok("find_markets", limit="2")
    second = await agent.ok("find_markets", limit=2, cursor=first["next_cursor"])
    assert len({row["symbol"] for row in first["markets"] + second["markets"]}) == 4


async def test_a_market_with_no_sides_shows_none_and_needs_none(plain):
    agent = await plain(approval="auto")
    market = await agent.ok("get_market", symbol=PERP.lower())
    assert pick(market, "symbol", "bid", "ask") == (PERP, "41.20", "41.30") and "sides" not in market
    assert market["asks"][0]["price"] == "41.30" and "margin" in market["terms"]

    short = await place(agent, symbol=PERP, action="sell", side="Short", count=2, limit_price=None)
    assert short["status"] == "filled" and "side" not in short
    [position] = (await agent.ok("get_portfolio"))["positions"]
    assert pick(position, "count", "cost_usd") == ("-2", "-82.40") and "side" not in position
    wrong = {"symbol": PERP, "action": "buy", "count": 1}
    for side in ("no", "short"):
        await agent.refused("invalid_argument", "preview_order", **wrong, side=side)
    await place(agent, symbol=PERP, count=2, limit_price=None, reduce_only="true")
    assert (await agent.ok("get_portfolio"))["positions"] == []
    fraction = await preview(agent, symbol="SOL-PERP", count=0.1 + 0.2, limit_price=149)
    assert fraction["count"] == "0.3"
    by_quote = await place(agent, symbol="GOLD-RFQ", count=None, amount_usd=50, limit_price=None)
    assert by_quote["order_id"] and by_quote["tif"] == "ioc"


async def test_what_has_one_meaning_is_taken(plain):
    agent = await plain()
    for changes in [
        {"symbol": " fed-cut-1 ", "action": "BUY", "side": "Yes", "tif": "GTC"},
        {"count": "10", "limit_price": "$0.60"},
        {"count": 10.0, "limit_price": 0.6},
        {"count": "10 contracts", "limit_price": "60c", "side": "", "amount_usd": None, "rationale": None},
        {"count": None, "amount_usd": "6 dollars"},
        {"count": "$6.00"},
        {"count": 0, "amount_usd": 6, "tif": "None", "reduce_only": " "},
        {"amount_usd": "0.00", "rationale": "null"},
        {"count": "$6", "amount_usd": 0},
    ]:
        shown = await preview(agent, **{"limit_price": ".6"} | changes)
        assert shown["summary"].startswith("BUY 10 YES at $0.60 or better, GTC on FED-CUT-1"), changes


async def test_what_would_be_a_guess_is_refused_with_a_next_step(rig, plain):
    agent = await plain()
    for changes, code, words in [
        ({"limit_price": 60}, "invalid_price", 'If you mean 60¢, send "0.60".'),
        ({"limit_price": "$1"}, "invalid_price", 'send "0.01"'),
        ({"limit_price": 6250}, "invalid_price", 'If you mean 62.5¢, send "0.625".'),
        ({"limit_price": 600000}, "invalid_price", "send amount_usd"),
        ({"limit_price": "0.60005"}, "invalid_price", "$0.60 or $0.6001"),
        ({"limit_price": 0}, "invalid_price", "leave it out to trade at once"),
        ({"reduce_only": True}, "invalid_argument", "Drop reduce_only"),
        ({"count": 0, "amount_usd": 0}, "invalid_argument", "above zero. Correct"),
        ({"limit_price": "0,60"}, "invalid_argument", "limit_price: write it in dollars"),
        ({"limit_price": None, "tif": "gtc"}, "invalid_argument", "omit tif"),
        ({"count": True}, "invalid_argument", "count: write it"),
        ({"count": -5}, "invalid_argument", "send action sell"),
        ({"count": "NaN"}, "invalid_argument", "count: write it"),
        ({"count": 2.5}, "invalid_count", "in steps of 1"),
        ({"count": None}, "invalid_argument", "exactly one of count"),
        ({"amount_usd": 20}, "invalid_argument", "exactly one of count"),
        ({"count": None, "amount_usd": "0.10"}, "invalid_count", "under the least size"),
        ({"side": "buy"}, "invalid_argument", "send yes or no"),
        ({"rationale": "Why not"}, "invalid_argument", "to place_order"),
        ({"symbol": "FED-CUT"}, "not_found", "Did you mean FED-CUT-1? Call find_markets"),
    ]:
        order = {"symbol": EVENT, "action": "buy", "count": 10, "limit_price": "0.60"} | changes
        told = await agent.refused(code, "preview_order", **order)
        assert words in f"{told['error']} {told['hint']}", changes
    assert "send 60" in (await agent.refused("invalid_argument", "set_deadman", ttl_s=60_000))["error"]

    shown = await preview(agent, count=1000)
    assert pick(shown, "route", "refusal_code") == ("refused", "order_notional_exceeded")
    await agent.refused("order_notional_exceeded", "place_order", confirm_token=shown["confirm_token"])
    assert await rig.journal("request.submitted") == []


async def test_place_order_with_an_orders_terms_says_which_step_takes_them(plain):
    agent = await plain()
    terms = {"symbol": EVENT, "action": "buy", "count": 10}
    assert "Call preview_order" in (await agent.refused("invalid_argument", "place_order", **terms))["error"]
    token = (await preview(agent))["confirm_token"]
    told = await agent.refused("invalid_argument", "place_order", **terms, confirm_token=token)
    assert "Leave out symbol, action, count" in told["error"]
    placed = await agent.ok("place_order", confirm_token=token, symbol=None, client_order_id="null")
    assert "client_order_id" not in placed  # else the next order's "null" would be taken for a repeat
    assert (await agent.ok("get_request", pending_id=1, wait_s="0 seconds"))["status"] == "pending_approval"
    assert (await agent.ok("set_deadman", ttl_s="60s"))["fires_at"] == "2026-03-02T14:01:00.000Z"


async def test_selling_what_is_held_risks_nothing_and_a_forgotten_side_is_named(rig, plain):
    agent = await plain(approval="auto")
    buy, sell = {"side": "no", "limit_price": "0.40"}, {"action": "sell", "limit_price": None}
    assert pick(await preview(agent, **buy), "is_exit", "can_lose_usd", "can_win_usd") == (
        False,
        "4.04",
        "5.96",
    )
    await place(agent, **buy)
    await rig.tick()
    assert "send side no" in (await preview(agent, **sell))["next_step"]
    shown = await preview(agent, **sell, side="no")
    assert shown["is_exit"] and not {"can_lose_usd", "can_win_usd"} & set(shown)


async def test_an_order_that_fills_at_once_gives_its_price_or_says_where_it_will_be(rig, plain, monkeypatch):
    agent = await plain(approval="auto")
    token = (await preview(agent, limit_price="0.65"))["confirm_token"]
    with monkeypatch.context() as lagging:
        lagging.setattr(Portfolio, "booked_fills", AsyncMock(return_value=[]))
        assert (
            "get_request has average_price"
            in (await agent.ok("place_order", confirm_token=token))["next_step"]
        )
    await rig.tick()
    placed = await agent.ok("place_order", confirm_token=token)
    assert pick(placed, "average_price", "fees_usd") == ("0.63", "0.063")


async def test_half_a_cent_of_cost_rounds_as_in_the_console(plain):
    agent = await plain(approval="auto")
    await place(agent, symbol="SOL-PERP", action="sell", count="0.3", limit_price=None)
    [position] = (await agent.ok("get_portfolio"))["positions"]
    assert pick(position, "average_price", "cost_usd") == ("149.95", "-44.99")


def test_no_next_step_names_another_toolsets_tool():
    foreign = ("stage", "withdraw_request", "list_requests", "get_open_orders", "_ns", "contract spec")
    assert [code for code in Code if any(word in reworded(code.action).lower() for word in foreign)] == []


async def test_the_agent_reads_a_better_price_a_note_and_a_reason(rig, plain):
    agent = await plain()
    await place(agent, limit_price="0.65")
    waiting = asyncio.create_task(agent.ok("get_request", pending_id="#1"))
    await rig.act(yes_to(await rig.operator.ticket(1, D(4), limit_price=D("0.63")), "Do not chase."))
    assert (await waiting)["status"] == "filled"
    await rig.tick()
    told = await agent.ok("get_request", pending_id=1)
    assert pick(told, "count", "limit_price", "approved_count", "approved_price") == (
        "10",
        "0.65",
        "4",
        "0.63",
    )
    assert pick(told, "operator_note", "average_price", "fees_usd") == ("Do not chase.", "0.63", "0.0252")
    assert "Only 4 of 10" in told["next_step"] and "reason" not in told

    await place(agent)
    await rig.act(Reject(pending_id=2, reason="Enough Fed."))
    told = await agent.ok("get_request", pending_id=2)
    assert pick(told, "status", "reason", "decided_by") == ("rejected", "Enough Fed.", "operator:ana")


async def test_no_repeat_places_twice(rig, plain):
    agent = await plain()
    token = (await preview(agent))["confirm_token"]
    both = await asyncio.gather(*(agent.ok("place_order", confirm_token=token) for _ in range(2)))
    assert sorted(pick(each, "pending_id", "replayed") for each in both) == [(1, False), (1, True)]

    again = (await preview(agent))["confirm_token"]
    twin = await agent.refused("idempotency_conflict", "place_order", confirm_token=again)
    assert "new client_order_id" in twin["hint"]
    assert (await place(agent, "second"))["pending_id"] == 2
    assert pick(await place(agent, "second"), "pending_id", "replayed") == (2, True)

    await rig.restart()
    async with over_http(rig, agent.token) as agent:
        assert pick(await agent.ok("place_order", confirm_token=token), "pending_id", "replayed") == (1, True)
        lost = await agent.refused("confirm_token_invalid", "place_order", confirm_token=again)
        assert "Preview the order again" in lost["hint"]
    assert len(await rig.journal("request.submitted")) == 2


async def test_cancel_takes_either_id_and_only_the_agents_own(rig, plain):
    agent, other = await plain(), await plain("other")
    placed = [await place(agent, limit_price=price) for price in ("0.50", "0.51", "0.52")]
    for each in placed[:2]:
        await approve(rig, each)
    listed = await agent.ok("list_orders")
    assert [pick(row, "order_id", "limit_price") for row in listed["open"]] == [(1, "0.50"), (2, "0.51")]
    assert [pick(row, "pending_id", "status") for row in listed["waiting"]] == [(3, "pending_approval")]
    assert pick(await other.ok("list_orders"), "open", "waiting") == ([], [])
    await other.refused("order_not_yours", "cancel", order_id=1)
    await other.refused("not_found", "cancel", pending_id=3)
    await agent.refused("invalid_argument", "cancel", order_id=1, pending_id=2)

    await rig.set_fault("down")
    listed = await agent.ok("list_orders")
    assert listed["problem"] and (len(listed["open"]), len(listed["waiting"])) == (2, 1)
    await rig.set_fault("none")

    for which, status in [
        ({"order_id": "1"}, "canceled"),
        ({"pending_id": 2}, "canceled"),
        ({"pending_id": 3}, "withdrawn"),
    ] * 2:
        assert (await agent.ok("cancel", **which))["status"] == status
    assert await rig.venue.open_orders() == []
