"""Make the rows of a request from its proposal, and store them."""

from collections.abc import Sequence
from typing import Any

from signoff_server.core.assessment import Assessment
from signoff_server.core.candidate import Candidate
from signoff_server.core.market import Book, Market
from signoff_server.core.valuation import execution
from signoff_server.desk.approval.market_names import take_names
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.views import describe
from signoff_server.store.records import LegRow, RequestRow
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_shared.clock import SECOND_NS
from signoff_shared.money import ZERO, plain, usd
from signoff_shared.orders import Purpose, State, Terms, is_operator
from signoff_shared.proposal import Proposal, ProposedLeg
from signoff_shared.text import trader_name

MOST_BATCH_ORDERS = 20


def propose(
    account: Account,
    asked_by: str,
    orders: Sequence[tuple[Market, Terms]],
    purpose: Purpose = "order",
    owner: str | None = None,
) -> Proposal:
    return Proposal(
        agent=asked_by,
        account=account.name,
        venue=account.venue_name,
        mode=account.mode,
        legs=[ProposedLeg(market_ref=market.ref, terms=terms) for market, terms in orders],
        purpose=purpose,
        owner=owner,
    )


def draft_request(desk: Desk, proposal: Proposal, now_ns: int, **fields: Any) -> StoredRequest:
    """Not yet stored, and so with no ids. It can be judged, and shown on a ticket, like one that is."""
    fields = {"intents": [{}] * len(proposal.legs)} | fields | proposal.model_dump(exclude={"legs"})
    request = RequestRow(
        **fields,
        state=State.PENDING,
        digest=proposal.digest,
        created_at_ns=now_ns,
        expires_at_ns=now_ns + desk.config.approval_window_s * SECOND_NS,
    )
    uncharged: dict[str, Any] = {
        "notional_usd": ZERO,
        "charge_usd": ZERO,
        "auto_charge_usd": ZERO,
        "is_exit": False,
    }
    legs = [
        LegRow(state=State.PENDING, changed_at_ns=now_ns, **dict(leg.terms), **uncharged)
        for leg in proposal.legs
    ]
    return StoredRequest(request, legs)


def charge(stored: StoredRequest, assessment: Assessment) -> None:
    for leg, value in zip(stored.legs, assessment.values, strict=True):
        leg.notional_usd, leg.charge_usd, leg.is_exit = value.notional_usd, value.charge_usd, value.is_exit


def store_request(
    desk: Desk,
    tx: Tx,
    stored: StoredRequest,
    proposal: Proposal,
    candidates: list[Candidate],
    assessment: Assessment,
) -> None:
    request = tx.add(stored.request)
    charge(stored, assessment)
    for leg, order in zip(stored.legs, candidates, strict=True):
        leg.request_id, leg.mark_when_asked = request.id, order.fresh_mark(tx.now_ns)
        note_fillable(leg, order.market, order.book)
        tx.add(leg)
    names = take_names(desk, tx, stored, [order.market for order in candidates])
    orders = "; ".join(describe(tx, leg.terms) for leg in proposal.legs)
    why = {"order": "", "take": ", for a take-profit"}.get(proposal.purpose, f", for a {proposal.purpose}")
    stored.record(
        tx,
        "request.submitted",
        request.agent if is_operator(request.agent) else f"agent:{request.agent}",
        f"{trader_name(request.agent)} asks to {orders} ({usd(stored.notional_usd)}){why}",
        {
            "proposal": proposal.model_dump(mode="json"),
            "digest": request.digest,
            "markets": names,
            "notional_usd": plain(stored.notional_usd),
            "expires_at_ns": request.expires_at_ns,
            "client_order_id": request.client_order_id,
            "rationale": request.rationale,
            "probabilities": [
                None if leg.probability is None else plain(leg.probability) for leg in stored.legs
            ],
        },
    )


def note_fillable(leg: LegRow, market: Market | None, book: Book | None) -> None:
    """Keep what would fill at once, so that an order that is never sent can be scored."""
    if market and book and not market.is_rfq:
        now = execution(market, leg.terms, book)
        leg.fillable_count, leg.fillable_price = now.filled_count, now.average_price
        leg.fillable_fee_usd = now.taker_fee_usd
