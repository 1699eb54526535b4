"""What every toolset says of a request: its summary, and why it was not placed."""

from decimal import Decimal

from signoff_shared.api.views import InstrumentView, LegView, RequestView
from signoff_shared.codes import Code
from signoff_shared.money import quantity, usd
from signoff_shared.orders import Mode, State, Terms
from signoff_shared.text import clip

CODES = {code.value: code for code in Code}

_ENDED_UNSENT = {
    State.REJECTED: Code.REJECTED_BY_OPERATOR,
    State.EXPIRED: Code.APPROVAL_EXPIRED,
    State.WITHDRAWN: Code.REQUEST_WITHDRAWN,
    State.VOIDED: Code.REQUEST_VOIDED,
}


def summary(instrument: InstrumentView, terms: Terms, notional_usd: Decimal, account: str, mode: Mode) -> str:
    """The order in dollars, where a mistake in units is plain to see."""
    return (
        f"{terms.headline(instrument.kind)} on {clip(instrument.symbol, 80)}: "
        f"{usd(notional_usd)} notional, account {account} ({'LIVE' if mode == 'live' else mode})."
    )


def leg_summary(request: RequestView, leg: LegView) -> str:
    """Once approved, as approved."""
    terms = leg.terms.with_count(leg.approved_count or leg.terms.count)
    return summary(leg.instrument, terms, leg.notional_usd, request.account, request.mode)


def cut_notice(leg: LegView) -> str:
    """A sentence and a space, if the order was placed with fewer contracts than were asked for."""
    if leg.order is None or leg.approved_count == leg.terms.count:
        return ""
    return f"Only {quantity(leg.approved_count)} of {quantity(leg.terms.count)} were approved. "


def reject_code(leg: LegView) -> Code | None:
    """`None` unless it has ended without being placed."""
    if leg.state is State.REFUSED:
        return CODES.get(leg.refusal_code or "", Code.VENUE_REFUSED)
    return _ENDED_UNSENT.get(leg.state)


def reason(request: RequestView) -> str | None:
    return next((leg.refusal for leg in request.legs if leg.refusal), request.reason) or None
