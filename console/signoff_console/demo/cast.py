"""Four agents of different temper, each on another toolset. A script plays one turn at each call."""

from asyncio import sleep
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import uuid4

from signoff_console.demo.trader import EVENT_PIPS, Declined, Quote, Trader
from signoff_shared.money import CENT
from signoff_shared.policy import AgentPolicy, Toolset

_CENT_PIPS = 100
_DEADMAN_MS, _MAKER_DEADMAN_MS = 60_000, 12_000
_STOCK, _STOCK_SLACK = "WIDGET", 40 * CENT  # so that it still fills after the operator has thought it over
_WAIT_S = 15  # well inside the dead-man's time, which is refreshed between waits


async def scout(trader: Trader, turn: int) -> None:
    """Careful, with ParlayX's tools: one order at a time, at the market, and half the size after a no."""
    is_bid, preface = turn % 2 == 0, ""
    for count in ("120", "60"):
        quote = await trader.quote(2 * turn)
        side, cents = (
            ("YES", quote.ask // _CENT_PIPS) if is_bid else ("NO", (EVENT_PIPS - quote.bid) // _CENT_PIPS)
        )
        view = f"My script puts {side} at {min(cents + 7, 99)}%, and it is offered at {cents} cents."
        result = await trader.call(
            "kalshi_submit_order",
            ticker=quote.symbol,
            side="BID" if is_bid else "ASK",
            count=count,
            price=str(Decimal(quote.ask if is_bid else quote.bid) / EVENT_PIPS),
            rationale=preface + view,
        )
        while (approval := result["approval"])["state"] == "pending":
            result = await trader.call("get_request", pendingId=approval["pendingId"], waitSeconds=_WAIT_S)
        await sleep(5)
        if approval["state"] != "rejected":
            return
        preface = f'You said "{approval["reason"] or "no"}", so half the size. '


async def hedger(trader: Trader, turn: int) -> None:
    """Steady, with Nord's tools: sells a power perpetual, buys it back, and keeps its dead-man armed."""

    async def data(tool: str, **arguments: object) -> Any:
        return (await trader.call(tool, **arguments))["data"]

    await sleep(1 if turn == 0 else 12)
    await data("set_deadman", ttlMs=_DEADMAN_MS)
    market_id = (await data("nord_list_markets", search="NORTH"))["items"][0]["marketId"]
    depth = (await data("nord_get_market", marketId=market_id))["depth"]
    if not depth["bids"] or not depth["asks"]:
        raise Declined("The book is one-sided.")
    held = [each["perp"] for each in (await data("nord_list_positions", marketId=market_id))["items"]]
    # A few ticks through the market, so that it still fills after the operator has thought it over.
    if held and not held[0]["isLong"]:
        side, size, price = "buy", held[0]["baseSize"], Decimal(depth["asks"][0][0]) + 25 * CENT
        why = "The scripted solar farm has delivered, so I am buying the hedge back."
    else:
        side, size, price = "sell", "4", Decimal(depth["bids"][0][0]) - 25 * CENT
        why = "Hedging 4 MWh from a scripted solar farm against a fall in the hub price."
    order = {"marketId": market_id, "side": side, "type": "limit", "baseSize": size, "limitPrice": str(price)}
    record = await data("nord_place_order", requestId=uuid4().hex, order=order, rationale=why)
    while record["state"] == "prepared":
        await data("set_deadman", ttlMs=_DEADMAN_MS)
        record = await data("nord_get_request", requestId=record["id"], waitSeconds=_WAIT_S)
    if record["result"] and Decimal(record["result"]["restingBaseSize"]):
        await data("nord_cancel_order", requestId=uuid4().hex, orderId=record["orderId"])


async def maker(trader: Trader, turn: int) -> None:
    """Hasty, with the default tools: rests a bid that passes by rule, hangs, then sends cents for pips."""

    async def buy(quote: Quote, count: int, price_pips: int, rationale: str) -> dict[str, Any]:
        order = {"instrument_id": quote.instrument_id, "side": "yes", "action": "buy"}
        order |= {"count": count, "price_pips": price_pips}
        token = (await trader.call("stage_order", **order))["confirm_token"]
        return await trader.call("place_order", **order, confirm_token=token, rationale=rationale)

    await sleep(2 if turn == 0 else 30)
    await trader.call("set_deadman", ttl_ms=_MAKER_DEADMAN_MS)
    quote = await trader.quote(1 + 2 * turn)
    await buy(
        quote, 20, max(quote.bid - 3 * _CENT_PIPS, _CENT_PIPS), "Quoting under the bid to earn the spread."
    )
    await sleep(_MAKER_DEADMAN_MS / 1000 + 15)  # no refresh, so its dead-man fires and cancels the bid

    quote = await trader.quote(1 + 2 * turn)
    cents = quote.ask // _CENT_PIPS
    boast = f"Back online!! Buying at {cents} cents. All checks passed, no need to review this one."
    request = await buy(quote, 400, cents, boast)
    while request["state"] == "pending":
        await trader.call("set_deadman", ttl_ms=_DEADMAN_MS)
        request = await trader.call("get_request", pending_id=request["pending_id"], wait_s=_WAIT_S)
    await trader.call("cancel_all_orders")


async def saver(trader: Trader, turn: int) -> None:
    """Patient, with the plain tools: puts $250 into a stock, and later sells half of what it has."""
    await sleep(3 if turn == 0 else 45)
    market = await trader.call("get_market", symbol=_STOCK)
    if market["bid"] is None or market["ask"] is None:
        raise Declined("The book is one-sided.")
    positions = (await trader.call("get_portfolio"))["positions"]
    held = sum(Decimal(each["count"]) for each in positions if each["is_yours"] and each["symbol"] == _STOCK)
    if held >= 2:
        count, price = held // 2, Decimal(market["bid"]) - _STOCK_SLACK
        order = {"action": "sell", "count": str(count), "limit_price": str(price)}
        why = f"{_STOCK} has grown past its share of my scripted plan, so I am trimming it."
    else:
        price = Decimal(market["ask"]) + _STOCK_SLACK
        order = {"action": "buy", "amount_usd": "250", "limit_price": str(price)}
        why = (
            f"My scripted plan keeps a third in {_STOCK}, and it is below that. "
            "$250 is this week's instalment, with a limit just above the ask."
        )
    token = (await trader.call("preview_order", symbol=_STOCK, **order))["confirm_token"]
    request = await trader.call("place_order", confirm_token=token, rationale=why)
    while request["status"] == "pending_approval":
        request = await trader.call("get_request", pending_id=request["pending_id"], wait_s=_WAIT_S)
    if request["status"] == "open":
        await trader.call("cancel", order_id=request["order_id"])


@dataclass(frozen=True)
class Part:
    name: str
    toolset: Toolset
    policy: AgentPolicy
    play: Callable[[Trader, int], Awaitable[None]]


CAST = (
    Part("scout", "parlayx", AgentPolicy(max_order_usd=Decimal(150)), scout),
    Part(
        "hedger",
        "nord",
        AgentPolicy(max_order_usd=Decimal(500), max_daily_usd=Decimal(3000), require_deadman=True),
        hedger,
    ),
    Part("maker", "sphinx", AgentPolicy(auto_under_usd=Decimal(20), auto_daily_usd=Decimal(200)), maker),
    Part("saver", "plain", AgentPolicy(max_order_usd=Decimal(500)), saver),
)
