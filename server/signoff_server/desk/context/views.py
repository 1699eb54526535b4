"""Rows as agents and operators see them."""

from signoff_server.core.hours import waiting_for_open
from signoff_server.desk.context.desk import Desk
from signoff_server.store.orders import order_of_leg
from signoff_server.store.records import AgentRow, FillRow, InstrumentRow, LegRow, OrderRow
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_shared.api.views import (
    DeadmanView,
    FillView,
    InstrumentView,
    LegView,
    OrderView,
    OrderWarning,
    RequestView,
)
from signoff_shared.money import quantity
from signoff_shared.orders import State, Terms, can_rest

_OUTCOMES = {
    State.PENDING: "waiting for a decision",
    State.APPROVED: "approved, not yet sent",
    State.SENDING: "being sent",
    State.UNKNOWN: "unknown: it may have been placed",
    State.ACCEPTED: "placed, by an operator's word",
}


def instrument_view(tx: Tx, instrument_id: int) -> InstrumentView:
    return as_instrument_view(tx.get(InstrumentRow, instrument_id))


def as_instrument_view(row: InstrumentRow) -> InstrumentView:
    return InstrumentView(instrument_id=row.id, **vars(row))


def order_view(tx: Tx, order: OrderRow) -> OrderView:
    instrument = instrument_view(tx, order.instrument_id)
    return OrderView(
        **vars(order), order_id=order.id, instrument=instrument, resting_count=order.resting_count
    )


def waits_for_open(desk: Desk, order: OrderView) -> str | None:
    """Such as "waits for the open, …", of an order that rests while its market is shut."""
    account, name = (
        desk.accounts.get(order.account),
        desk.instrument_names.get(order.instrument.instrument_id),
    )
    if order.status != "open" or account is None or name is None:
        return None
    return waiting_for_open(account.last_market(name.ref), desk.clock())


def fill_view(tx: Tx, fill: FillRow) -> FillView:
    return FillView(**vars(fill), fill_id=fill.id, instrument=instrument_view(tx, fill.instrument_id))


def deadman_view(agent: AgentRow, now_ns: int) -> DeadmanView:
    """A timer that is due counts as disarmed, even before the sweep has fired it."""
    is_armed = agent.deadman_due_ns is not None and now_ns < agent.deadman_due_ns
    return DeadmanView(
        armed=is_armed,
        ttl_ms=agent.deadman_ttl_ms if is_armed else 0,
        expires_at_ns=agent.deadman_due_ns if is_armed else None,
        fired_count=agent.deadman_fired_count,
        last_fired_at_ns=agent.deadman_fired_at_ns,
        tripped=agent.deadman_tripped,
    )


def request_view(tx: Tx, stored: StoredRequest, warnings: list[OrderWarning] | None = None) -> RequestView:
    request, legs = stored.request, [leg_view(tx, leg) for leg in stored.legs]
    return RequestView(
        **vars(request),
        pending_id=request.id or 0,
        legs=legs,
        notional_usd=stored.notional_usd,
        approved_by=list(request.approvals),
        outcome="; ".join(dict.fromkeys(map(_outcome, legs))),
        warnings=warnings or [],
    )


def describe(tx: Tx, terms: Terms) -> str:
    """For the journal: "BUY 400 YES at $0.62 or better, GTC on FED-MAR"."""
    instrument = instrument_view(tx, terms.instrument_id)
    return f"{terms.headline(instrument)} on {instrument.symbol}"


def order_outcome(order: OrderView | OrderRow) -> str:
    canceled_count = order.count - order.filled_count - order.resting_count
    still = "resting" if can_rest(order.tif) else "working"  # a venue may take a moment to end an IOC
    parts = (("filled", order.filled_count), (still, order.resting_count), ("canceled", canceled_count))
    return ", ".join(f"{quantity(count)} {word}" for word, count in parts if count > 0)


def leg_view(tx: Tx, leg: LegRow) -> LegView:
    order = order_of_leg(tx, leg.id) if leg.state is State.ACCEPTED else None
    instrument, placed = instrument_view(tx, leg.instrument_id), order_view(tx, order) if order else None
    return LegView(**vars(leg), instrument=instrument, terms=leg.terms, order=placed)


def _outcome(leg: LegView) -> str:
    if leg.order:
        return order_outcome(leg.order)
    if leg.state is State.REFUSED:
        return f"refused, not placed ({leg.refusal_code})"
    return _OUTCOMES.get(leg.state, f"{leg.state}, not placed")
