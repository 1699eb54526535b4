"""What every toolset says of a request: its summary, and why it was not placed."""

from decimal import Decimal

from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.views import waits_for_open
from signoff_shared.api.views import InstrumentView, LegView, OrderView, RequestView
from signoff_shared.codes import Code
from signoff_shared.money import quantity, usd, usd_price
from signoff_shared.orders import Mode, State, Terms, can_rest
from signoff_shared.text import clip

CODES = {code.value: code for code in Code}

IF_IMPATIENT = " (or 4, if such a call times out)"  # some clients give up after 5 s

_ENDED_UNSENT = {
    State.REJECTED: Code.REJECTED_BY_OPERATOR,
    State.EXPIRED: Code.APPROVAL_EXPIRED,
    State.WITHDRAWN: Code.REQUEST_WITHDRAWN,
    State.VOIDED: Code.REQUEST_VOIDED,
}


def summary(instrument: InstrumentView, terms: Terms, notional_usd: Decimal, account: str, mode: Mode) -> str:
    """The order in dollars, where a mistake in units is plain to see."""
    return (
        f"{terms.headline(instrument)} on {clip(instrument.symbol, 80)}: "
        f"{usd(notional_usd)} notional, account {account} ({'LIVE' if mode == 'live' else mode})."
    )


def leg_summary(request: RequestView, leg: LegView) -> str:
    """Once approved, as approved."""
    terms = leg.terms if leg.approved_count is None else leg.approved_terms
    return summary(leg.instrument, terms, leg.notional_usd, request.account, request.mode)


def approved_price(leg: LegView) -> Decimal | None:
    """`None` until it is approved. The first of two operators does not yet settle it."""
    return None if leg.approved_count is None else leg.approved_terms.limit_price


def operator_note(request: RequestView) -> str | None:
    """Left with an approval. A request that then ends unsent has the reason for that in its place."""
    is_approved = request.approved_by and request.state not in _ENDED_UNSENT
    return (request.reason or None) if is_approved else None


def approval_notice(request: RequestView) -> str:
    """How it was approved otherwise than asked, and the operator's note. Each sentence ends in a space."""
    notice = ""
    for leg in (leg for leg in request.legs if leg.order):
        asked, approved = leg.terms, leg.approved_terms
        if approved.count != asked.count:
            notice += f"Only {quantity(approved.count)} of {quantity(asked.count)} were approved. "
        if approved.limit_price != asked.limit_price:
            limit = f"{usd_price(approved.limit_price)}{leg.instrument.side_word(asked.side)}"
            notice += f"The operator changed the limit to {limit}, from {usd_price(asked.limit_price)}. "
    note = operator_note(request)
    return notice + (f'The operator\'s note: "{clip(note, 300)}" ' if note else "")


def placed_notice(desk: Desk, request: RequestView, order: OrderView, how_to_cancel: str) -> str:
    """What has become of a request's order, and what may yet."""
    if order.status != "open":
        after = cancel_notice(order)
    elif not can_rest(order.tif):
        after = " It fills or is canceled within seconds. Do not place it again: read it with get_request."
    elif waits := waits_for_open(desk, order):
        after = f" The market is shut, so it {waits}. {how_to_cancel}"
    else:
        after = f" {how_to_cancel}"
    return f"{approval_notice(request)}Placed: {request.outcome}.{after}"


def cancel_notice(order: OrderView | None) -> str:
    """A space and a sentence, if it is known why the order was canceled."""
    if order is None or order.status != "canceled" or not order.cancel_reason:
        return ""
    return f" Why it was canceled: {clip(order.cancel_reason, 300)}"


def reject_code(leg: LegView) -> Code | None:
    """`None` unless it has ended without being placed."""
    if leg.state is State.REFUSED:
        code = CODES.get(leg.refusal_code or "", Code.VENUE_REFUSED)
        return Code.VENUE_REFUSED if code is Code.VENUE_UNAVAILABLE else code
    return _ENDED_UNSENT.get(leg.state)


def cause_code(leg: LegView) -> Code | None:
    """As `reject_code`, but it tells a venue that was away or busy, or a delay, from a refusal."""
    code = reject_code(leg)
    is_passing = code and leg.refusal_code in (Code.VENUE_UNAVAILABLE, Code.NEVER_SENT)
    return CODES[leg.refusal_code or ""] if is_passing else code


def meaning(code: Code) -> str:
    """Of a `cause_code`."""
    return "The venue was away or busy." if code is Code.VENUE_UNAVAILABLE else code.meaning


def reason(request: RequestView) -> str | None:
    return next((leg.refusal for leg in request.legs if leg.refusal), request.reason) or None
