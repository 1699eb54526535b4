"""What becomes of a paper order that is sent, and what can be said of it afterwards."""

from decimal import Decimal

from signoff_server.core.records import VenueOrder
from signoff_server.venues.paper.state import Order, ReceivedOrder
from signoff_server.venues.protocol import Accepted, Prepared, Refused, Unknown
from signoff_server.venues.shadow import admission, matching
from signoff_server.venues.shadow.ledger import Ledger
from signoff_shared.orders import Terms


def receive(ledger: Ledger, seen: matching.Snapshot, prepared: Prepared) -> Accepted | Refused | Unknown:
    terms = Terms.model_validate_json(prepared.payload)
    order = Order(ledger.state.next_seq(), prepared.identity, seen.market.ref, terms, ledger.now_ns)
    refused = admission.refusal(ledger, seen.market, seen.book, terms)
    if seen.book and not refused:
        matching.execute(ledger, seen.market, seen.book, order)
    is_lost = ledger.is_withheld(order.seq)
    received = ReceivedOrder(
        seq=order.seq,
        identity=order.identity,
        market_ref=order.market_ref,
        terms=terms,
        at_ns=ledger.now_ns,
        answer="unknown" if is_lost else "refused" if refused else "accepted",
        order_ref=None if refused else ledger.ref("order", order.seq),
        code=refused.code if refused else None,
        reason=refused.reason if refused else None,
    )
    ledger.file.received.append(order.identity, ledger.now_ns, received)
    if is_lost:
        return Unknown("The paper account dropped its reply, as it was set to.")
    return refused or ledger.accepted(order)


def find(ledger: Ledger, identity: str) -> Accepted | Refused | None:
    for sent in ledger.file.received.under(identity):
        if ledger.is_withheld(sent.seq):
            return None
        if sent.order_ref and (order := ledger.order(sent.order_ref)):
            return ledger.accepted(order)
        if sent.code and sent.reason:
            return Refused(sent.code, sent.reason)
    return None


def decrease(ledger: Ledger, order_ref: str, resting_count: Decimal) -> VenueOrder | None:
    """To nothing, it is a cancel."""
    order = ledger.order(order_ref)
    if order is None:
        return None
    if order.status == "open" and resting_count <= 0:
        ledger.cancel(order)
    elif order.status == "open" and resting_count < order.left:
        order.terms = order.terms.with_count(order.filled_count + resting_count)
        ledger.save(order)
    return ledger.report(order)
