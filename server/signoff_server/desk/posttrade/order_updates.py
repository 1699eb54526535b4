"""Record what a venue says of an order. Its word may come late, twice or out of order."""

from signoff_server.core.lifecycle import IN_DOUBT
from signoff_server.core.records import VenueOrder
from signoff_server.desk.context.desk import SIGNOFF, VENUE, Desk
from signoff_server.desk.context.views import instrument_view, order_outcome
from signoff_server.desk.posttrade.booking import (
    book_fill,
    give_fills_to_agent,
    link_early_fills,
    note_progress,
)
from signoff_server.desk.risk.mass_cancel import want_canceled
from signoff_server.store.books import order_by_ref
from signoff_server.store.orders import leg_sent_as, record_on
from signoff_server.store.records import LegRow, OrderRow, RequestRow
from signoff_server.store.requests import request_of
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import Accepted, Refused, Unknown
from signoff_shared.clock import SECOND_NS
from signoff_shared.journal import EventKind
from signoff_shared.money import usd_price
from signoff_shared.orders import State, TimeInForce, can_rest

# For an IOC that went as a day order: a broker answers before it has routed the order to an exchange.
IOC_CHANCE_S = 3


def record_answer(desk: Desk, tx: Tx, leg: LegRow, answer: Accepted | Refused | Unknown) -> None:
    if isinstance(answer, Accepted):
        account = tx.get(RequestRow, leg.request_id).account
        record_order(desk, tx, account, leg.instrument_id, answer.order, leg)
        for fill in answer.fills:
            book_fill(tx, account, leg.instrument_id, fill)
    elif isinstance(answer, Unknown):
        if leg.state is State.SENDING:
            request_of(tx, leg).move(tx, [leg], State.UNKNOWN, SIGNOFF, f"outcome unknown: {answer.reason}")
    elif leg.state in IN_DOUBT or leg.was_guessed:
        leg.refusal_code, leg.refusal, leg.answered_at_ns = answer.code.value, answer.reason, tx.now_ns
        if leg.state is not State.REFUSED:
            request_of(tx, leg).move(
                tx, [leg], State.REFUSED, VENUE, f"refused: {answer.reason}", {"code": answer.code.value}
            )
        leg.was_guessed = False


def leg_behind(tx: Tx, account: str, seen: VenueOrder) -> LegRow | None:
    leg = leg_sent_as(tx, seen.identity)
    return leg if leg and tx.get(RequestRow, leg.request_id).account == account else None


def is_news(order: OrderRow | None, seen: VenueOrder) -> bool:
    """A lagging read can neither reopen an order, nor take back a fill or a decrease."""
    if order is None or order.is_written_off or seen.filled_count > order.filled_count:
        return True
    return order.status == "open" and (
        seen.status != "open" or seen.count < order.count or _has_new_terms(order, seen)
    )


def _has_new_terms(order: OrderRow, seen: VenueOrder) -> bool:
    return seen.is_replaced and (seen.count, seen.limit_price) != (order.count, order.limit_price)


def record_order(
    desk: Desk, tx: Tx, account: str, instrument_id: int, seen: VenueOrder, leg: LegRow | None = None
) -> OrderRow:
    order = order_by_ref(tx, account, seen.ref)
    if order is None:
        order, leg = new_order(tx, account, instrument_id, seen), leg or leg_behind(tx, account, seen)
        if leg is None:
            link_early_fills(tx, tx.add(order))
            record_on(
                tx, order, "order.outside", VENUE, f"was placed outside Signoff: {_describe(tx, order)}"
            )
    else:
        order.instrument_id = instrument_id if seen.is_replaced else order.instrument_id
        update_order(tx, order, seen)
    if leg is not None and order.leg_id is None:
        _claim(desk, tx, order, leg, seen.tif)
    return order


def update_order(tx: Tx, order: OrderRow, seen: VenueOrder) -> None:
    if not is_news(order, seen):
        return
    if order.is_written_off:
        order.status, order.is_written_off, order.ended_at_ns = "open", False, None
        record_on(tx, order, "order.cancel_asked", VENUE, "was written off, and the venue shows it again")
    if order.status == "open" and _has_new_terms(order, seen):
        order.count, order.limit_price, order.updated_at_ns = seen.count, seen.limit_price, tx.now_ns
        record_on(
            tx,
            order,
            "order.replaced",
            VENUE,
            f"was replaced at the venue, and is now {_describe(tx, order)}",
        )
    note_progress(tx, order, seen.filled_count)
    if order.status == seen.status == "open" and seen.count < order.count:
        order.count = max(seen.count, order.filled_count)
        record_on(tx, order, "order.decreased", VENUE, f"was decreased: {order_outcome(order)}")
    if order.status == "open" and seen.status != "open":
        order.status, order.cancel_problem, order.ended_at_ns = seen.status, None, tx.now_ns
        order.is_watched = order.booked_count < order.filled_count
        _record_end(tx, order, seen.end_reason)


def _record_end(tx: Tx, order: OrderRow, venues_reason: str | None) -> None:
    kind: EventKind = "order.filled" if order.status == "filled" else "order.canceled"
    # Nobody watches a close that waits for the open, so an alert tells if it ends by itself.
    is_unasked = order.status == "canceled" and order.cancel_reason is None
    data = {"leaves_position": True} if is_unasked and order.is_close and can_rest(order.tif) else {}
    why = f". {venues_reason}" if venues_reason else ""
    order.cancel_reason = order.cancel_reason or venues_reason
    record_on(tx, order, kind, VENUE, f"ended: {order_outcome(order)}{why}", **data)


def new_order(tx: Tx, account: str, instrument_id: int, seen: VenueOrder) -> OrderRow:
    return OrderRow(
        account=account,
        ref=seen.ref,
        leg_id=None,
        request_id=None,
        agent=None,
        instrument_id=instrument_id,
        side=seen.side,
        action=seen.action,
        limit_price=seen.limit_price,
        order_type="limit" if seen.has_limit else "market",
        tif=seen.tif,
        reduce_only=False,
        is_exit=False,
        count=seen.count,
        filled_count=seen.filled_count,
        status=seen.status,
        cancel_reason=seen.end_reason,
        is_watched=seen.status == "open" or seen.filled_count > 0,
        created_at_ns=seen.created_at_ns,
        updated_at_ns=tx.now_ns,
        ended_at_ns=None if seen.status == "open" else tx.now_ns,
    )


def _claim(desk: Desk, tx: Tx, order: OrderRow, leg: LegRow, sent_as: TimeInForce) -> None:
    """The order is this leg's. A venue may spell it otherwise (buy NO as sell YES); the leg's words stand."""
    stored = request_of(tx, leg)
    order.leg_id, order.request_id, order.agent = leg.id, leg.request_id, stored.request.agent
    order.side, order.action, order.limit_price = leg.side, leg.action, leg.approved_terms.limit_price
    order.owner, order.is_close = stored.request.owner, stored.request.is_close
    order.order_type, order.tif = leg.order_type, leg.tif
    order.reduce_only, order.is_exit = leg.reduce_only, leg.is_exit
    order.good_till_s = leg.good_till_s
    link_early_fills(tx, tx.add(order))
    if order.booked_count:
        give_fills_to_agent(tx, order)
    leg.refusal_code, leg.refusal, leg.answered_at_ns = None, None, tx.now_ns
    summary = f"placed as order {order.id}: {order_outcome(order)}"
    if leg.state is State.ACCEPTED:
        stored.record(tx, "request.accepted", VENUE, summary, {"order_id": order.id})
    else:
        # An order that exists outweighs any earlier word that it was not placed.
        leg.was_guessed = leg.state is State.REFUSED
        stored.move(tx, [leg], State.ACCEPTED, VENUE, summary, {"order_id": order.id})
    leg.was_guessed = False
    if leg.cancel_reason and order.status == "open":
        want_canceled(desk, tx, order, SIGNOFF, leg.cancel_reason)
    elif can_rest(sent_as) and not can_rest(leg.tif) and order.status == "open":
        if sent_as == "day":
            order.good_till_s = tx.now_ns // SECOND_NS + IOC_CHANCE_S + 1  # a whole second, rounded up
        else:
            want_canceled(desk, tx, order, SIGNOFF, f"It is {leg.tif.upper()}, so none of it may rest.")


def _describe(tx: Tx, order: OrderRow) -> str:
    instrument = instrument_view(tx, order.instrument_id)
    what = f"{order.action.upper()} {instrument.amount(order.count, order.side)}"
    return f"{what} at {usd_price(order.limit_price)} on {instrument.symbol}"
