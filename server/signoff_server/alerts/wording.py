"""What an alert says of a request or a journal entry. An agent's rationale and ids are never in it."""

from decimal import Decimal

from signoff_server.alerts.notices import Notice, Private, Topic, Trades, Words, amount, count_words, notice
from signoff_server.desk.context.desk import SIGNOFF
from signoff_server.desk.context.views import instrument_view, request_view
from signoff_server.store.records import AccountRow, FillRow, InstrumentRow, OrderRow, StopRow
from signoff_server.store.requests import requests_by_id
from signoff_server.store.tx import Tx
from signoff_shared.api.views import InstrumentView, RequestView
from signoff_shared.clock import utc_day
from signoff_shared.journal import Entry
from signoff_shared.money import usd, usd_price
from signoff_shared.orders import Mode, Side
from signoff_shared.text import clip, counted, trader_name

_MONEY: dict[Mode, str] = {"paper": "simulated", "demo": "demo, simulated", "live": "LIVE"}
_MOST_LEGS = 2
_STOPS = {
    "stop.fired": Topic.STOP_FIRED,
    "stop.blocked": Topic.STOP_BLOCKED,
    "stop.failed": Topic.STOP_FAILED,
}
_AS_JOURNALED = {
    "halt": Topic.HALT,
    "deadman.fired": Topic.DEADMAN,
    "server.stopping": Topic.UNGUARDED,
    "phone.paired": Topic.PHONE,
    "phone.revoked": Topic.PHONE,
}
ENTRY_KINDS = [
    *_STOPS, *_AS_JOURNALED, "fill", "settlement", "flatten.ended", "limit.near", "request.unknown",
    "corporate_action", "order.canceled",
]  # fmt: skip


def account_words(name: str, mode: Mode) -> str:
    """Such as "kalshi (LIVE)" or "paper (simulated)"."""
    return f"{name} ({_MONEY[mode]})"


def market_words(instrument: InstrumentView) -> Private:
    title = f" ({clip(instrument.title, 80)})" if instrument.title not in ("", instrument.symbol) else ""
    return Private(text=f" {clip(instrument.symbol, 60)}{title}", holds=["markets"])


def holding_words(market: InstrumentView, side: Side, count: Decimal) -> Words:
    """Such as " 40 YES FED-CUT-1", " 5 short NORTH-PERP" or " 10 shares of AAPL"."""
    if market.unit:
        return [" short" * (count < 0), *count_words(abs(count), market.unit), market_words(market)]
    number, _, way = market.holding(side, count).partition(" ")
    return [amount(f" {number}"), f" {way}", market_words(market)]


def quoted(text: str) -> Private:
    """Free text, which may hold anything."""
    return Private(text=f" {clip(text, 400)}", holds=["amounts", "markets"])


def about_request(topic: Topic, request: RequestView, at_ns: int) -> Notice:
    where = account_words(request.account, request.mode)
    words: Words = [f"#{request.pending_id} {trader_name(request.agent)} on {where}:"]
    for leg in request.legs[:_MOST_LEGS]:
        terms, market = leg.approved_terms, leg.instrument
        words += [
            f"{';' * (len(words) > 1)} {terms.action.upper()}",
            *count_words(terms.count, market.unit),
            market.side_word(terms.side),
            market_words(market),
            amount(f" at {usd_price(terms.limit_price)}"),
        ]
    if (more := len(request.legs) - _MOST_LEGS) > 0:
        words.append(f"; and {counted(more, 'more order')}")
    words += [amount(f", {usd(request.notional_usd)}"), "."]
    if topic is Topic.UNKNOWN:
        words.append(" It may or may not have been placed.")
        return notice(topic, at_ns, *words, request_id=request.pending_id)
    return notice(
        topic,
        at_ns,
        *words,
        subject=f"request {request.pending_id}",
        request_id=request.pending_id,
        expires_at_ns=request.expires_at_ns,
    )


def about_entry(tx: Tx, entry: Entry) -> list[Notice]:
    """It takes any of `ENTRY_KINDS`."""
    at_ns, data = entry.at_ns, entry.data
    where = (
        f"on {account_words(entry.account, tx.get(AccountRow, entry.account).mode)}" if entry.account else ""
    )
    if entry.kind in ("fill", "settlement"):
        return [_about_trade(tx, entry, where)]
    if entry.kind in _STOPS:
        return [_about_stop(tx, entry, where)]
    if entry.kind == "request.unknown":
        [stored] = requests_by_id(tx, [entry.request_id or 0])
        return [about_request(Topic.UNKNOWN, request_view(tx, stored), at_ns)]
    if entry.kind == "flatten.ended":
        lefts = data["left"] if isinstance(data["left"], list) else []
        return [notice(Topic.FLATTEN, at_ns, f"Not closed {where}.", quoted(str(left))) for left in lefts]
    if entry.kind == "order.canceled":
        return [_about_close(tx, entry, where)] if data.get("leaves_position") else []
    if entry.kind == "corporate_action":
        return [notice(Topic.SPLIT, at_ns, f"A stock is changing {where}.", quoted(entry.summary))]
    if entry.kind == "limit.near":
        return [_about_limit(entry, where)]
    if entry.kind == "halt":
        subject = f"halt {entry.summary}" if entry.actor == SIGNOFF else None
        return [about_halt(entry.summary, str(data["reason"]), at_ns, where, subject)]
    return [notice(_AS_JOURNALED[entry.kind], at_ns, entry.summary + f" It trades {where}." * bool(where))]


def about_halt(cause: str, reason: str, at_ns: int, where: str = "", subject: str | None = None) -> Notice:
    """Its reason may give the size of a loss, or name a market."""
    what = cause.partition(": ")[0].removesuffix(".")
    why = [quoted(reason + "." * reason[-1].isalnum())] if reason else []
    money = "".join(where.partition(" (")[1:])  # the cause has named the account
    return notice(Topic.HALT, at_ns, f"{what}{money}.", *why, subject=subject)


def _about_limit(entry: Entry, where: str) -> Notice:
    if entry.request_id is not None:
        return notice(Topic.LIMIT, entry.at_ns, f"{entry.summary} {where}.", request_id=entry.request_id)
    loss_usd, cap_usd = (Decimal(str(entry.data[name])) for name in ("loss_usd", "cap_usd"))
    who, whose = (f"{entry.agent} is", "its") if entry.agent else ("The agents are", "their")
    return notice(
        Topic.LOSS,
        entry.at_ns,
        f"{who} near {whose} daily loss cap {where}",
        amount(f": {usd(loss_usd)} lost of {usd(cap_usd)}"),
        ".",
        subject=f"loss {entry.account} {entry.agent} {cap_usd} {utc_day(entry.at_ns)}",
    )


def _about_stop(tx: Tx, entry: Entry, where: str) -> Notice:
    position = tx.get(StopRow, entry.data["stop_id"]).protection.position
    market = instrument_view(tx, position.instrument_id)
    whose = "The" if position.owner is None else f"{trader_name(position.owner)}'s"
    return notice(
        _STOPS[entry.kind],
        entry.at_ns,
        whose,
        *holding_words(market, position.side, position.sign * _figure(entry, "count")),
        f" {where}.",
        quoted(entry.summary.removesuffix(".") + "."),
        subject=f"{entry.kind} {entry.data['stop_id']}" if entry.kind == "stop.blocked" else None,
    )


def _about_close(tx: Tx, entry: Entry, where: str) -> Notice:
    order = tx.get(OrderRow, entry.data["order_id"])
    market = instrument_view(tx, order.instrument_id)
    return notice(
        Topic.CLOSE,
        entry.at_ns,
        f"Close #{order.request_id} {where} has ended, and did not sell",
        *holding_words(market, order.side, order.count - order.filled_count),
        amount(f" at {usd_price(order.limit_price)} or better"),
        ". Close it again if you still want out.",
    )


def _about_trade(tx: Tx, entry: Entry, where: str) -> Notice:
    fill, owner = tx.get(FillRow, entry.data["fill_id"]), trader_name(entry.agent)
    market = instrument_view(tx, fill.instrument_id)
    side, tag = entry.data["side"], entry.data["tag"]
    count, price, realised_usd = (_figure(entry, name) for name in ("count", "price", "realised_usd"))
    contracts: Words = [market.side_word("yes" if side == "yes" else "no"), market_words(market)]
    traded = [*count_words(count, market.unit), *contracts, amount(f" at {usd_price(price)}"), f" {where}"]
    if entry.kind == "settlement":
        gain = amount(f": realised {usd(realised_usd, signed=True)}")
        return notice(Topic.SETTLEMENT, entry.at_ns, f"{owner}'s", *traded, gain, ".")
    if tag == "reversal":  # which is the opposite of the trade that failed
        what = f"{owner}'s {'sale' if entry.data['action'] == 'buy' else 'purchase'} of"
        return notice(Topic.REVERSAL, entry.at_ns, what, *traded, " failed after it matched.")
    verb = "bought" if entry.data["action"] == "buy" else "sold"
    topic, trader = (
        (Topic.FILL, trader_name(fill.agent)) if tag == "normal" else (Topic.LIQUIDATION, "The venue")
    )
    opening = f"{trader} {verb}" if trader == owner else f"{trader} {verb}, for {owner},"
    trades = Trades(
        opening=[opening],
        contracts=contracts,
        where=where,
        count=count,
        cost=count * price,
        contract_size=tx.get(InstrumentRow, fill.instrument_id).contract_size,
        unit=market.unit,
        fee_usd=_figure(entry, "fee_usd"),
        realised_usd=realised_usd,
    )
    return notice(topic, entry.at_ns, trades=trades, subject=f"{opening} {side} {fill.instrument_id} {where}")


def _figure(entry: Entry, name: str) -> Decimal:
    return Decimal(str(entry.data[name]))
