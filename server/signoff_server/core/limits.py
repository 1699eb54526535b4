"""Whether a request is within every limit. The same check runs at staging, submission and approval."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from types import MappingProxyType

from signoff_server.core.assessment import Assessment, LegValue
from signoff_server.core.candidate import Candidate
from signoff_server.core.exposure import Exposure, is_closing
from signoff_server.core.hours import hours_breach
from signoff_server.core.intent import stale_rfq
from signoff_server.core.market import Market
from signoff_server.core.marks import NOTHING, Bounds
from signoff_server.core.position_limits import check_cash, check_position
from signoff_server.core.price_warnings import as_dollars
from signoff_server.core.risk_state import RiskState
from signoff_server.core.valuation import notional_usd, through
from signoff_shared.allowlist import allows, ids_in, patterns_in
from signoff_shared.api.ticket import LimitUse
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import CENT, MICRO, ZERO, plain, usd, usd_price
from signoff_shared.orders import Mode, Terms, is_operator

NEAR_LIMIT = Decimal("0.8")  # the share of a cap at which operators are told


@dataclass(frozen=True)
class EventExposure:
    """The account's, without the request that is weighed and the orders that it would replace."""

    event_ref: str
    usd: Decimal


def assess(
    risk: RiskState,
    candidates: list[Candidate],
    events: Mapping[int, EventExposure] = MappingProxyType({}),
    *,
    may_park: bool,
) -> Assessment:
    """With `may_park`, a position that cannot be read is `unchecked`. At approval it is a breach.

    Under a cap on events, `events` has the instrument of each of `event_buys`.
    """
    result = Assessment()
    for index, candidate in enumerate(candidates):
        exposure = candidate.exposure_after(risk.agent, candidates[:index])
        mark = candidate.fresh_mark(risk.now_ns)
        result.values.append(_value(risk, candidate.terms, exposure, mark, result))
        _check_market(risk, candidate, mark, result)
        check_position(risk, candidate.terms, exposure, mark, result, may_park=may_park)
    result.breaches[:0] = _state_breaches(risk, is_exit=result.is_exit)
    if not result.is_exit:
        _check_notional(risk, result)
        _check_daily_loss(risk.account_limits.max_daily_loss_usd, risk.day_pnl, "Today's loss", result)
        _check_own_loss(risk, result)
        _check_exposure(risk, candidates, result)
        _check_events(risk, candidates, events, result)
        check_cash(candidates, result, may_park=may_park)
        _ask_if_count_is_dollars(candidates, result)
    if is_operator(risk.agent):
        return result
    new_orders = sum(not each.replaces_order_of(risk.agent) for each in candidates)
    slots = LimitUse(
        label="Open orders",
        before=Decimal(risk.open_orders),
        after=Decimal(risk.open_orders + new_orders),
        cap=Decimal(risk.policy.max_open_orders),
        in_usd=False,
    )
    result.hold_to(Code.OPEN_ORDERS_EXCEEDED, slots)
    return result


def assess_close(order: Candidate, now_ns: int, *, can_trade: bool) -> Assessment:
    """No cap and no halt applies to it, and it uses none of any cap."""
    value = LegValue(notional_usd(order.market, order.terms, order.mark), ZERO, is_exit=True)
    breaches = [close_breach(order.market, can_trade=can_trade), _rfq_breach(order, now_ns)]
    if shut := hours_breach(order.market, order.terms.tif, now_ns):
        shut.hint = "Close it again, on a fresh ticket."
        breaches.append(shut)
    return Assessment([value], breaches=[each for each in breaches if each])


def close_breach(market: Market, *, can_trade: bool) -> Refusal | None:
    if not can_trade:
        return Refusal(Code.TRADING_DISABLED)
    if market.why_no_close:
        return Refusal(Code.NOT_SUPPORTED, market.why_no_close, hint="Nothing was signed or sent.")
    if market.state != "trading":
        hint = f"The position stays until the market trades again{', or settles' * (not market.payoff.unit)}."
        return Refusal(Code.MARKET_CLOSED, f"The market is {market.state}.", hint=hint)
    return None


def _rfq_breach(order: Candidate, now_ns: int) -> Refusal | None:
    rfq = order.book.rfq if order.book else None
    return stale_rfq() if order.market.is_rfq and not (rfq and rfq.is_fresh(now_ns)) else None


def admission_breach(risk: RiskState, *, will_wait: bool) -> Refusal | None:
    """The limits on making a request at all, which do not bind one that already waits."""
    policy = risk.policy
    if risk.writes_this_minute >= policy.max_writes_per_minute:
        return Refusal(
            Code.RATE_LIMITED,
            f"This agent may place {policy.max_writes_per_minute} orders a minute, and has.",
            cap=policy.max_writes_per_minute,
            value=risk.writes_this_minute + 1,
            reset_at_ns=risk.writes_reset_at_ns,
        )
    if will_wait and risk.waiting >= policy.max_waiting:
        return Refusal(
            Code.TOO_MANY_WAITING,
            f"{risk.waiting} requests already wait for approval, and the cap is {policy.max_waiting}.",
            cap=policy.max_waiting,
            value=risk.waiting + 1,
        )
    return None


def _state_breaches(risk: RiskState, *, is_exit: bool) -> list[Refusal]:
    breaches = []
    if (halt := risk.halt) and (halt.level == "halted" or not is_exit):
        code = Code.TRADING_HALTED if halt.level == "halted" else Code.REDUCE_ONLY_STATE
        breaches.append(Refusal(code, halt.cause, by=halt.by, since_ns=halt.since_ns))
    if risk.policy.read_only:
        breaches.append(Refusal(Code.READ_ONLY))
    if not risk.can_trade:
        breaches.append(Refusal(Code.TRADING_DISABLED))
    if risk.policy.require_deadman and not risk.deadman.armed:
        breaches.append(
            Refusal(Code.DEADMAN_REQUIRED, "This agent's dead-man switch must be armed, and is not.")
        )
    return breaches


def _value(
    risk: RiskState, terms: Terms, exposure: Exposure, mark: Decimal | None, result: Assessment
) -> LegValue:
    market = exposure.market
    whole_usd = notional_usd(market, terms, mark)
    opening_count = terms.count - exposure.exit_count(risk.agent, terms)
    if mark is None and opening_count and market.payoff.notional_needs_mark(terms.action):
        result.unchecked.append("notional caps")
    charge_usd = (whole_usd * opening_count / terms.count).quantize(MICRO, ROUND_CEILING)
    return LegValue(whole_usd, charge_usd, is_exit=opening_count == 0)


def _check_market(risk: RiskState, candidate: Candidate, mark: Decimal | None, result: Assessment) -> None:
    terms, market, allow = candidate.terms, candidate.market, risk.policy.allow
    if not allows(allow, terms.instrument_id, market.symbol):
        cause = f"Instrument {terms.instrument_id} is not on this agent's allowlist."
        refusal = Refusal(Code.INSTRUMENT_NOT_ALLOWED, cause, instrument_allowlist=[*ids_in(allow)])
        if patterns := patterns_in(allow):
            refusal.details["symbol_patterns"] = [*patterns]
        result.breaches.append(refusal)
    if market.why_no_order:
        result.breaches.append(
            Refusal(Code.NOT_SUPPORTED, market.why_no_order, hint="Choose another market.")
        )
    elif market.state != "trading":
        result.breaches.append(Refusal(Code.MARKET_CLOSED, f"The market is {market.state}."))
    elif shut := hours_breach(market, terms.tif, risk.now_ns):
        result.breaches.append(shut)
    if stale := _rfq_breach(candidate, risk.now_ns):
        result.breaches.append(stale)
    if terms.action == "buy" and (small := _under_least_buy(candidate)):
        result.breaches.append(small)
    if (collar_pct := risk.account_limits.collar_pct) is None:
        return
    if mark is None:
        result.unchecked.append("price collar")
    elif through(terms, mark) > (most := collar_pct / 100 * market.risk_price(mark)):
        result.breaches.append(
            Refusal(
                Code.PRICE_OUTSIDE_COLLAR,
                f"The limit is {usd_price(through(terms, mark))} through the mark of {usd_price(mark)}, "
                f"and the collar allows {usd_price(most)}.",
                cap_usd=plain(most),
                value_usd=plain(through(terms, mark)),
                mark_usd=plain(mark),
            )
        )


def _under_least_buy(buy: Candidate) -> Refusal | None:
    terms, market, least_usd = buy.terms, buy.market, buy.market.min_buy_usd
    if not least_usd or (value_usd := market.payoff.value_usd(terms.count, terms.limit_price)) >= least_usd:
        return None
    step = market.count_step
    count = (least_usd / market.payoff.value_usd(step, terms.limit_price)).to_integral(ROUND_CEILING) * step
    return Refusal(
        Code.INVALID_COUNT,
        f"A purchase here must come to at least {usd(least_usd)}, and this one comes to "
        f"{usd(value_usd.quantize(CENT, ROUND_FLOOR))}.",
        hint=f"At this limit, buy {market.payoff.amount(count, terms.side)} or more.",
        min_count=plain(count),
        min_buy_usd=plain(least_usd),
    )


def _ask_if_count_is_dollars(candidates: list[Candidate], result: Assessment) -> None:
    """Where an order is many times too large, and would pass if its count were dollars."""
    [order, *others] = candidates
    for breach in result.breaches if not others else ():
        if breach.code in (Code.ORDER_NOTIONAL_EXCEEDED, Code.INSUFFICIENT_BALANCE):
            cap_usd, count = Decimal(str(breach.details["cap_usd"])), order.terms.count
            is_telling = 10 <= count <= cap_usd < result.notional_usd / 5
            if is_telling and (question := as_dollars(order)):
                breach.hint = f"{question} {breach.code.action}"


def _check_notional(risk: RiskState, result: Assessment) -> None:
    policy, charge_usd = risk.policy, result.charge_usd
    agent_cap_usd = None if is_operator(risk.agent) else policy.max_daily_usd
    if agent_cap_usd is not None:
        largest_usd = max(value.charge_usd for value in result.values)
        size = LimitUse(
            label="Order size", before=None, after=largest_usd, cap=policy.max_order_usd, in_usd=True
        )
        result.hold_to(Code.ORDER_NOTIONAL_EXCEEDED, size)
    account_cap_usd = risk.account_limits.max_daily_usd
    live_cap_usd = risk.desk_limits.max_live_daily_usd if risk.mode == "live" else None
    for code, label, usage, cap_usd in (
        (Code.DAILY_NOTIONAL_EXCEEDED, "Agent's day", risk.daily, agent_cap_usd),
        (Code.ACCOUNT_DAILY_EXCEEDED, "Account's day", risk.account_daily, account_cap_usd),
        (Code.LIVE_DAILY_EXCEEDED, "Live accounts' day", risk.live_daily, live_cap_usd),
    ):
        if cap_usd is not None:
            before_usd = usage.taken_usd
            use = LimitUse(
                label=label, before=before_usd, after=before_usd + charge_usd, cap=cap_usd, in_usd=True
            )
            result.hold_to(code, use)


def _check_exposure(risk: RiskState, candidates: list[Candidate], result: Assessment) -> None:
    opening = [
        value.notional_usd
        for each, value in zip(candidates, result.values, strict=True)
        if not is_closing(each.market, each.terms)
    ]
    if (cap_usd := risk.policy.max_exposure_usd) is None or not opening:
        return
    replaced = {each.terms.replaces_order_id for each in candidates} - {None}
    stakes = [each for each in risk.own_stakes if each.stake.order_id not in replaced]
    if any(each.may_be_more for each in stakes):
        result.unchecked.append("exposure cap")
    before_usd = sum((each.usd for each in stakes), ZERO).quantize(MICRO)
    after_usd = before_usd + sum(opening)
    use = LimitUse(label="Agent's exposure", before=before_usd, after=after_usd, cap=cap_usd, in_usd=True)
    result.hold_to(Code.EXPOSURE_EXCEEDED, use)


def event_buys(candidates: list[Candidate]) -> list[Candidate]:
    """Those that add to the exposure to an event."""
    return [each for each in candidates if each.market.payoff.has_two_sides and each.terms.action == "buy"]


def _check_events(
    risk: RiskState, candidates: list[Candidate], events: Mapping[int, EventExposure], result: Assessment
) -> None:
    if (cap_usd := risk.account_limits.max_event_usd) is None or not (buys := event_buys(candidates)):
        return
    if not risk.is_synced or any(each.exposure.positions is None for each in buys):
        result.unchecked.append("cap on one event")  # the books may lack what was traded outside Signoff
    by_event: dict[str, list[Candidate]] = {}
    for each in buys:
        by_event.setdefault(events[each.terms.instrument_id].event_ref, []).append(each)
    for its in by_event.values():
        before_usd = events[its[0].terms.instrument_id].usd.quantize(MICRO)
        more_usd = sum(notional_usd(each.market, each.terms, None) for each in its)
        use = LimitUse(
            label="Event exposure", before=before_usd, after=before_usd + more_usd, cap=cap_usd, in_usd=True
        )
        result.hold_to(Code.EVENT_EXPOSURE_EXCEEDED, use)


def day_over_accounts(days: Sequence[tuple[Mode, Bounds]]) -> Bounds:
    """One agent's P&L. Beside a live account, a gain that is not real money offsets no loss."""
    has_live = any(mode == "live" for mode, _ in days)
    total = NOTHING
    for mode, pnl in days:
        total += Bounds(min(pnl.low, ZERO), min(pnl.high, ZERO)) if has_live and mode != "live" else pnl
    return total


def is_loss_spent(day_pnl_usd: Decimal, cap_usd: Decimal) -> bool:
    return day_pnl_usd < 0 and -day_pnl_usd >= cap_usd


def _check_own_loss(risk: RiskState, result: Assessment) -> None:
    if (cap_usd := risk.policy.max_daily_loss_usd) is not None:
        loss = risk.own_day_pnl.view().as_loss
        loss_usd = loss.low_usd if loss.low_usd == loss.high_usd else None
        result.uses.append(
            LimitUse(label="Agent's loss", before=None, after=loss_usd, cap=cap_usd, in_usd=True)
        )
        _check_daily_loss(cap_usd, risk.own_day_pnl, "This agent's loss today", result)


def _check_daily_loss(cap_usd: Decimal | None, pnl: Bounds, whose: str, result: Assessment) -> None:
    """With only a range for the day, the cap is decided if both of its ends say the same."""
    if cap_usd is None:
        return
    if is_loss_spent(pnl.high, cap_usd):
        loss_usd, at_least = -pnl.high.quantize(MICRO), "at least " * (pnl.exact is None)
        cause = f"{whose} is {at_least}{usd(loss_usd)}, and the cap is {usd(cap_usd)}."
        result.breaches.append(
            Refusal(Code.DAILY_LOSS_EXCEEDED, cause, cap_usd=plain(cap_usd), value_usd=plain(loss_usd))
        )
    elif is_loss_spent(pnl.low, cap_usd) and "daily loss" not in result.unchecked:
        result.unchecked.append("daily loss")
