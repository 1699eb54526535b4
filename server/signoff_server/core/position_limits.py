"""Whether the account has what an order sells or spends, and room for what it buys."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from signoff_server.core.assessment import Assessment
from signoff_server.core.candidate import Candidate
from signoff_server.core.exposure import Commitment, Exposure, is_closing
from signoff_server.core.risk_state import RiskState
from signoff_server.core.valuation import cost_usd
from signoff_shared.api.ticket import LimitUse
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import CENT, MICRO, ZERO, plain, quantity, usd
from signoff_shared.orders import Terms


def check_position(
    risk: RiskState,
    terms: Terms,
    exposure: Exposure,
    mark: Decimal | None,
    result: Assessment,
    *,
    may_park: bool,
) -> None:
    market, limits = exposure.market, risk.account_limits
    unreadable = Refusal(
        Code.VENUE_UNAVAILABLE, "The account's positions cannot be read, so nothing is sent."
    )
    if terms.action == "sell" and not market.payoff.is_margined:
        if (free := exposure.free_to_sell(terms)) is None:
            result.breaches.append(unreadable)
        elif terms.count > free:
            cause = (
                f"The order sells {market.payoff.amount(terms.count, terms.side)}, and the account has "
                f"{quantity(free)} that no other order is selling."
            )
            refusal = Refusal(Code.INSUFFICIENT_POSITION, cause, cap=plain(free), value=plain(terms.count))
            if market.payoff.is_outright:
                refusal.hint = "Sell no more than that, or cancel the other sale. Signoff never sells short."
            else:
                refusal.hint += " To bet against YES, buy NO."
            result.breaches.append(refusal)
    caps = (limits.max_position_contracts, limits.max_position_usd)
    if is_closing(market, terms) or caps == (None, None):
        return
    if market.sizes_buys_in_cash and not terms.post_only and limits.max_position_contracts is not None:
        cause = "This venue sizes a buy in dollars, so a better price could take the position past its cap."
        hint = "Send it post-only, which fills only at its own price."
        result.breaches.append(Refusal(Code.POSITION_LIMIT_EXCEEDED, cause, hint=hint))
    before = exposure.worst_case(terms, mark)
    after = exposure.including(Commitment.of(risk.agent, terms)).worst_case(terms, mark)
    if before is None or after is None:
        if may_park:
            result.unchecked.append("position limit")
        else:
            result.breaches.append(unreadable)
        return
    is_unvalued = mark is None and market.payoff.is_outright and (exposure.position(terms.side) or ZERO) > 0
    if is_unvalued and limits.max_position_usd is not None:
        result.unchecked.append("position's value")  # it counts at cost, and may be worth more
    for label, cap, old, new in zip(("Position", "Position value"), caps, before, after, strict=True):
        if cap is not None:
            use = LimitUse(label=label, before=old, after=new, cap=cap, in_usd=label != "Position")
            result.hold_to(Code.POSITION_LIMIT_EXCEEDED, use)


def check_cash(candidates: list[Candidate], result: Assessment, *, may_park: bool) -> None:
    """A sale in the same batch brings in nothing, since it may not fill."""
    buys = [each for each in candidates if each.terms.action == "buy" and not each.market.payoff.is_margined]
    if not (outright := [each for each in buys if each.market.payoff.is_outright]):
        return
    needed_usd = sum(cost_usd(each.market, each.terms.count, each.terms.limit_price) for each in buys)
    needed_usd = Decimal(needed_usd).quantize(MICRO, ROUND_CEILING)
    if (free_usd := outright[0].free_cash_usd) is None:
        if may_park:
            result.unchecked.append("cash")
        else:
            cause = "The account's cash cannot be read, so nothing is sent."
            result.breaches.append(Refusal(Code.VENUE_UNAVAILABLE, cause))
    elif needed_usd > free_usd:
        cause = (
            f"It needs up to {usd(needed_usd.quantize(CENT, ROUND_CEILING))}, and the account has "
            f"{usd(free_usd.quantize(CENT, ROUND_FLOOR))} in cash that no other buy, waiting or resting, "
            "has a claim on. Signoff never borrows."
        )
        figures = {"cap_usd": plain(free_usd.quantize(MICRO, ROUND_FLOOR)), "value_usd": plain(needed_usd)}
        result.breaches.append(Refusal(Code.INSUFFICIENT_BALANCE, cause, **figures))
