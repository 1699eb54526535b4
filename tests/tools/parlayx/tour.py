"""One good call of every tool, on an account at each exchange, and the SDK's model of each result."""

import parlayx as sdk

from signoff_server.desk.context.auth import authenticate_agent
from signoff_server.tools.parlayx import TOOLSET
from signoff_server.tools.registry import Call
from signoff_shared.api.actions import SetAgent
from tests.support.rig import Agent
from tests.tools.parlayx.client import EXCHANGES, add_agent, bid, doge, later, shares, stake
from tests.venues.parlayx.listings import GAME, OVER, TICKER

ORDERS = {
    "polymarket": lambda price: shares(price, token=OVER),
    "kalshi": lambda price: bid(price, ticker=TICKER),
    "prophetx": stake,
    "limitless": doge,
}
_TITLES = {"polymarket": "Polymarket", "kalshi": "Kalshi", "prophetx": "ProphetX", "limitless": "Limitless"}
_MODELS = {
    "list_orders": "List{}OrdersResponse",
    "get_order": "{}OrderView",
    "get_order_fills": "Get{}OrderFillsResponse",
    "list_positions": "List{}PositionsResponse",
    "get_balance": "{}Balance",
    "submit_order": "Submit{}OrderResponse",
    "submit_orders": "Submit{}OrdersResponse",
    "cancel_order": "{}OrderView",
}
# ParlayX's 49 tools.
READS = {
    "whoami": sdk.WhoamiResponse,
    "get_time": sdk.ServerTimeResponse,
    "list_sports": sdk.ListSportsResponse,
    "list_competitions": sdk.ListCompetitionsResponse,
    "list_events": sdk.ListEventsResponse,
    "list_event_markets": sdk.ListEventMarketsResponse,
    "lookup_market": sdk.LookupMarketResponse,
    "kalshi_list_order_queue_positions": sdk.ListKalshiOrderQueuePositionsResponse,
    "prophetx_get_ladder": sdk.ProphetXLadder,
    "limitless_list_markets": sdk.ListLimitlessMarketsResponse,
}
WRITES = {
    "polymarket_cancel_orders": sdk.CancelPolymarketOrdersResponse,
    "kalshi_cancel_orders": sdk.CancelTickerOrdersResponse,
    "prophetx_cancel_orders": sdk.CancelStrikeOrdersResponse,
    "limitless_cancel_orders": sdk.CancelLimitlessOrdersResponse,
    "kalshi_amend_order": sdk.AmendKalshiOrderResponse,
    "kalshi_decrease_order": sdk.DecreaseKalshiOrderResponse,
    "limitless_replace_order": sdk.ReplaceLimitlessOrderResponse,
    "limitless_replace_orders": sdk.ReplaceLimitlessOrdersResponse,
}
for _exchange, _title in _TITLES.items():
    for _verb, _model in _MODELS.items():
        if (_exchange, _verb) != ("limitless", "submit_orders"):
            _kind = READS if _verb.startswith(("get", "list")) else WRITES
            _kind[f"{_exchange}_{_verb}"] = getattr(sdk, _model.format(_title))


async def good_calls(rig):
    """Of a rig from `through_parlayx`. Returns an agent and its calls, in an order that succeeds."""
    token = await add_agent(rig, "parlayx-tourist", max_open_orders=30)

    async def submit(exchange, price, **more):
        call = Call(rig.desk, authenticate_agent(rig.desk, token))
        body, is_error = await TOOLSET.answer(
            call, f"{exchange}_submit_order", ORDERS[exchange](price) | more
        )
        assert not is_error, body
        return {"orderId": body.order_id}

    await submit("kalshi", "0.3", idempotencyKey="tour-waiting")
    await rig.act(SetAgent(name="parlayx-tourist", changes={"approval": "auto"}))
    filled = {name: await submit(name, "0.625") for name in EXCHANGES}
    for request in (await rig.operator.overview()).waiting[1:]:  # there is no price until something is held
        await rig.approve(request)
    for exchange in rig.stand_in.exchanges.values():
        exchange.marks |= dict.fromkeys(exchange.held, "0.625")
    await later(rig)
    resting = {name: await submit(name, "0.5") for name in EXCHANGES}
    await submit("prophetx", "0.375")  # for the sweep: one that it has only acknowledged cannot be cancelled
    replaced = [await submit("limitless", "0.5") | {"replacement": doge("0.4")} for _ in range(2)]
    await later(rig)

    calls = {name: {} for name in READS} | {
        "list_events": {"competitionId": "cmp_mlb"},
        "list_event_markets": {"eventId": GAME},
        "lookup_market": {"ticker": TICKER},
        "withdraw_request": {"idempotencyKey": "tour-waiting"},
        "kalshi_amend_order": resting["kalshi"] | {"price": "0.51", "count": "12"},
        "kalshi_decrease_order": resting["kalshi"] | {"remainingCount": "4"},
        "limitless_replace_order": replaced[0],
        "limitless_replace_orders": {"orders": [replaced[1]]},
    }
    for name in EXCHANGES:
        calls[f"{name}_get_order"] = calls[f"{name}_get_order_fills"] = filled[name]
        calls[f"{name}_submit_order"] = ORDERS[name]("0.4") | {"idempotencyKey": f"tour-{name}"}
        if name != "limitless":
            calls[f"{name}_submit_orders"] = {"orders": [ORDERS[name]("0.4"), ORDERS[name]("0.625")]}
        calls[f"{name}_cancel_order"], calls[f"{name}_cancel_orders"] = resting[name], {}
    return Agent(rig, "parlayx-tourist", token), calls | {
        "get_limits": {},
        "get_request": {"idempotencyKey": "tour-kalshi"},
        "get_deadman": {},
        "set_deadman": {"ttlMs": 60_000},
    }
