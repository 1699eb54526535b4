"""The toolset against ParlayX's reference and the models of its SDK."""

import json
from contextlib import aclosing

import parlayx as sdk

from signoff_shared.api.actions import SetAgent
from tests.tools.connection import Connections
from tests.tools.parlayx.client import Punter, bid, doge, shares, stake
from tests.tools.parlayx.tour import READS, WRITES, good_calls
from tests.venues.parlayx import listings

OUR_READS, OUR_WRITES = {"get_limits", "get_request", "get_deadman"}, {"withdraw_request", "set_deadman"}

MAY_BE_EMPTY = {"notCancelled", "failedOrders", "symbolPatterns"}


async def test_each_tool_answers_in_the_shape_of_the_sdk_and_fails_in_three_fields(live):
    rig = await live()
    tourist, calls = await good_calls(rig)
    async with aclosing(Connections(rig)) as connect:
        agent = Punter(await connect.with_token(tourist.token))
        assert (len(READS), len(WRITES)) == (30, 19)
        assert set(agent.connection.tools) == set(calls) == {*READS, *WRITES, *OUR_READS, *OUR_WRITES}
        for name, arguments in calls.items():
            assert "misspelt" in await agent.error("INVALID_REQUEST", name, **arguments, misspelt=1)
            body = await agent.ok(name, **arguments)
            if model := (READS | WRITES).get(name):
                model.model_validate(body)
            lists = {key: rows for key, rows in body.items() if isinstance(rows, list)}
            assert {key for key, rows in lists.items() if not rows} <= MAY_BE_EMPTY, name
            assert agent.connection.tools[name].annotations.read_only_hint == (name in {*READS, *OUR_READS})
    assert max(len(text) for text in agent.connection.answers) < 25_000

    # Each takes every field that the SDK's request has.
    for name, models in {
        "polymarket_submit_order": [sdk.PolymarketLimitOrder, sdk.PolymarketMarketOrder],
        "kalshi_submit_order": [sdk.KalshiOrderRequest],
        "kalshi_amend_order": [sdk.AmendKalshiOrderRequest],
        "kalshi_decrease_order": [sdk.DecreaseKalshiOrderRequest],
        "prophetx_submit_order": [sdk.ProphetXOrderRequest],
        "limitless_submit_order": [sdk.LimitlessOrderRequest],
        "limitless_replace_order": [sdk.ReplaceLimitlessOrderRequest],
    }.items():
        theirs = {field.alias or key for model in models for key, field in model.model_fields.items()}
        assert theirs <= set(agent.connection.tools[name].input_schema["properties"]), name
    for name, tool in agent.connection.tools.items():
        assert "$ref" not in json.dumps(tool.input_schema), name
        assert ("idempotencyKey" in tool.input_schema["properties"]) >= ("submit" in name)


async def test_trading_tools_need_both_the_account_and_the_agent_to_allow_it(live, punter):
    rig = await live(("kalshi", "prophetx"), read_only=["prophetx"])
    trader = await punter(rig)
    kalshi_writes = {name for name in WRITES if name.startswith("kalshi_")}
    assert set(trader.connection.tools) == {*READS, *OUR_READS, *kalshi_writes, *OUR_WRITES}
    assert "read-only" in await trader.error("FORBIDDEN", "prophetx_submit_order", **stake())
    assert "no Limitless account" in await trader.error("FORBIDDEN", "limitless_get_balance")
    assert "whoami" in await trader.error("FORBIDDEN", "limitless_submit_order", **doge())
    identity = await trader.ok("whoami")
    assert identity["capabilities"] == ["trade"]
    venues = [(each["venue"], each["mode"], each["canTrade"]) for each in identity["venues"]]
    assert venues == [("KALSHI", "live", True), ("PROPHETX", "live", False)]

    watcher = await punter(rig, "watcher", ["prophetx"])
    assert set(watcher.connection.tools) == {*READS, *OUR_READS}
    assert (await watcher.ok("whoami"))["capabilities"] == []

    await rig.act(SetAgent(name="punter", changes={"read_only": True}))  # it needs no restart
    assert {tool.name for tool in (await trader.connection.client.list_tools()).tools} == {*READS, *OUR_READS}
    await trader.error("FORBIDDEN", "kalshi_submit_order", **bid(ticker=listings.TICKER))
    assert rig.stand_in.submitted() == []


async def test_discovery_passes_the_catalogue_on_and_a_look_up_takes_exactly_one_identifier(live, punter):
    rig = await live(("prophetx",))
    agent = await punter(rig)
    assert await agent.ok("list_sports") == {"sports": [{"id": "spt_baseball", "name": "Baseball"}]}
    assert await agent.ok("list_competitions", sport="spt_curling") == {"competitions": []}
    [event] = (await agent.ok("list_events", competitionId="cmp_mlb", query="TIGERS"))["events"]
    assert (event["id"], event["startTime"]) == (listings.GAME, "2026-03-02T22:40:00.000Z")
    theirs = rig.stand_in.events[listings.GAME][1]
    assert await agent.ok("list_event_markets", eventId=event["id"]) == {"markets": theirs}
    await agent.error("NOT_FOUND", "list_event_markets", eventId="evt_over")

    good = {"tokenId": listings.UNDER, "conditionId": listings.CONDITION, "slug": listings.SLUG}
    good |= {"ticker": listings.TICKER}
    for identifier in [
        *({name: value} for name, value in good.items()),
        {"strikeId": listings.OVER_STRIKE, "eventId": event["id"]},
    ]:
        assert await agent.ok("lookup_market", **identifier) == {"markets": theirs[:1]}
    calls = len(rig.stand_in.calls)
    for bad in ({}, good, {"slug": "a", "ticker": "b"}, {"strikeId": "a"}, {"ticker": "a", "eventId": "b"}):
        await agent.error("INVALID_REQUEST", "lookup_market", **bad)
    assert len(rig.stand_in.calls) == calls


async def test_on_paper_an_agent_finds_its_way_from_the_sports_to_an_order(paper):
    agent = await paper(approval="auto")
    [sport] = (await agent.ok("list_sports"))["sports"]
    [competition] = (await agent.ok("list_competitions", sport=sport["id"]))["competitions"]
    assert "simulated" in competition["name"]
    [event] = (await agent.ok("list_events", competitionId=competition["id"], query="fed"))["events"]
    found = await agent.ok("list_event_markets", eventId=event["id"])
    sdk.ListEventMarketsResponse.model_validate(found)
    token, ticker = found["markets"][0]["outcomes"][1]["listings"]
    assert (token["tokenId"], ticker["ticker"], ticker["bookSide"]) == ("FED-CUT-1:NO", "FED-CUT-1", "ASK")
    for identifier in ({"tokenId": token["tokenId"]}, {"ticker": ticker["ticker"]}, {"slug": "FED-CUT-1"}):
        assert await agent.ok("lookup_market", **identifier) == found
    assert (await agent.ok("polymarket_submit_order", **shares("0.39", token=token["tokenId"])))[
        "status"
    ] == "FILLED"
    await agent.error("NOT_FOUND", "lookup_market", ticker="NORTH-PERP")
    await agent.error("NOT_FOUND", "list_events", competitionId="cmp_mlb")


async def test_what_has_one_meaning_is_taken_and_all_else_is_refused_by_name(paper):
    agent = await paper()
    first = await agent.ok("kalshi_submit_order", **bid(), idempotencyKey="k")
    for same in (
        bid(0.55, 10, side="bid", timeInForce="gtc", postOnly=None, cancelOrderOnPause=False),
        bid("0.550", "10.00", time_in_force={"type": "GTC"}, selfTradePrevention="TAKER_AT_CROSS"),
        {"order": bid()},
    ):
        assert (await agent.ok("kalshi_submit_order", **same, idempotencyKey=" k "))["orderId"] == first[
            "orderId"
        ]

    market = {"tokenId": "FED-CUT-1:YES", "side": "BUY", "type": "MARKET", "amount": "5"}
    for name, arguments, words in [
        ("kalshi_submit_order", bid("38"), 'send "0.38"'),
        ("kalshi_submit_order", bid(0.1 + 0.2), "six decimal places"),
        ("kalshi_submit_order", bid("0.55555"), "nearest valid"),
        ("kalshi_submit_order", bid(count=True), "count"),
        ("kalshi_submit_order", bid(count="-1"), "count"),
        ("kalshi_submit_order", bid(side="YES"), "BID"),
        ("kalshi_submit_order", bid(timeInForce={"type": "GTD"}), "expiresAt"),
        (
            "kalshi_submit_order",
            bid(timeInForce={"type": "GTD", "expiresAt": "2026-03-03T12:00"}),
            "timezone",
        ),
        (
            "kalshi_submit_order",
            bid(timeInForce={"type": "GTD", "expiresAt": "2026-03-01T12:00Z"}),
            "next year",
        ),
        ("kalshi_submit_order", bid(timeInForce=5), "timeInForce"),
        ("kalshi_submit_order", bid(selfTradePrevention="MAKER"), "another agent"),
        ("kalshi_submit_order", bid(cancelOrderOnPause=True), "cancelOrderOnPause"),
        ("kalshi_submit_order", {"order": bid(), "price": "0.9"}, "both"),
        ("kalshi_submit_orders", {"orders": [bid()] * 21}, "20"),
        ("kalshi_submit_orders", {"orders": [bid(), bid("0.55555")]}, "Order 2 of 2"),
        ("polymarket_submit_orders", {"orders": [shares()] * 16}, "15"),
        ("polymarket_submit_order", shares(token=7.1e76), "tokenId"),
        ("polymarket_submit_order", shares(amount="5"), "LIMIT"),
        ("polymarket_submit_order", shares(timeInForce="FOK"), "MARKET"),
        ("polymarket_submit_order", market | {"minFillPrice": "0.5"}, "maxFillPrice"),
        ("polymarket_cancel_orders", {"tokenId": "a", "conditionId": "b"}, "at most one"),
        ("kalshi_list_orders", {"pageToken": "2"}, "nextPageToken"),
    ]:
        assert words in await agent.error("INVALID_REQUEST", name, **arguments), arguments
    await agent.error("NOT_FOUND", "polymarket_submit_order", **shares(token="FED-CUT-1"))
    mistyped = first["orderId"][:-1] + "2"
    await agent.ok("kalshi_submit_order", **bid("0.54"))
    await agent.error("NOT_FOUND", "kalshi_cancel_order", orderId=mistyped)
    assert await agent.statuses("kalshi") == ["PENDING"] * 2
