"""Judge a waiting request against the market as it stands. The ticket and the approval use the same one."""

from dataclasses import dataclass
from decimal import Decimal

from signoff_server.core.assessment import Assessment
from signoff_server.core.candidate import Candidate
from signoff_server.core.closing import tighter, worst_price
from signoff_server.core.intent import check_count, check_fraction, check_typed_price
from signoff_server.core.limits import assess_close
from signoff_server.core.stops import protection_for
from signoff_server.core.valuation import execution, stakes
from signoff_server.core.warnings import grave_warnings
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.requests import require_pending
from signoff_server.desk.execution.amend import check_still_replaceable
from signoff_server.desk.risk.limit_usage import risk_state
from signoff_server.desk.risk.pretrade import MarketSnapshot, PretradeCheck, read_markets
from signoff_server.store import journal
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_shared.api.drafts import Triggers
from signoff_shared.api.ticket import MARKET_SHUT, Figures
from signoff_shared.api.views import OrderWarning
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.exits import PositionId, Protection, is_no_worse
from signoff_shared.money import plain, quantity, usd_price
from signoff_shared.orders import State


@dataclass(frozen=True)
class Recheck:
    candidates: list[Candidate]  # with the counts and the price to be approved
    assessment: Assessment
    warnings: list[OrderWarning]
    figures: list[Figures]
    blocker: Refusal | None
    approvals_needed: int

    @property
    def waits_for_open(self) -> bool:
        return any(warning.name == MARKET_SHUT for warning in self.warnings)


async def read_leg_markets(desk: Desk, stored: StoredRequest, *, fresh: bool) -> list[MarketSnapshot]:
    account = desk.account(stored.request.account)
    ids = [leg.instrument_id for leg in stored.legs]
    # A ticket on the screen is read again and again, and must not spend the venue's rate limit.
    snapshots = await read_markets(
        desk, account, ids, fresh=fresh, with_cash=not stored.request.is_close, keeps=account.keeps_a_pass
    )
    return [snapshots[leg.instrument_id] for leg in stored.legs]


def endorsements(stored: StoredRequest) -> dict[str, list[Decimal]]:
    """The counts that each operator has said yes to so far."""
    return {name: [Decimal(count) for count in counts] for name, counts in stored.request.approvals.items()}


def lapsed_at_the_close(tx: Tx, stored: StoredRequest, recheck: Recheck) -> list[str]:
    """The operators whose yes no longer counts: it would now wait for the open, and they did not see that."""
    if not (recheck.waits_for_open and stored.request.approvals):
        return []
    entries = journal.entries(tx, request_id=stored.request.id, kinds=["request.endorsed"])
    saw = {entry.actor: entry.data.get("waits_for_open") for entry in entries}
    return [name for name in stored.request.approvals if not saw.get(f"operator:{name}")]


def recheck_request(
    desk: Desk,
    tx: Tx,
    stored: StoredRequest,
    snapshots: list[MarketSnapshot],
    counts: list[Decimal],
    limit_price: Decimal | None = None,
) -> Recheck:
    """It may also be a draft, which is not yet stored."""
    request, pretrade = stored.request, PretradeCheck(tx)
    _check_counts(stored, snapshots, counts)
    if limit_price is not None:
        _check_better_price(stored, snapshots, limit_price)
    risk = risk_state(desk, tx, request.agent, request.account, leaving_out=request.id or 0)
    candidates = [
        pretrade.candidate(leg.terms.as_approved(count, limit_price), snapshot, request.id)
        for leg, snapshot, count in zip(stored.legs, snapshots, counts, strict=True)
    ]
    if request.is_close:
        assessment = assess_close(candidates[0], tx.now_ns, can_trade=risk.can_trade)
        warnings = _warnings_of_close(request.agent, candidates[0], tx.now_ns)
    else:
        assessment = pretrade.assess(desk, risk, candidates, request.id, may_park=False)
        marks_when_asked = [leg.mark_when_asked for leg in stored.legs]
        warnings = pretrade.warnings(
            request.agent, candidates, assessment.unchecked, request.id, marks_when_asked
        )
    obstacles = (
        _stored_obstacle(desk, tx, stored),
        *(each.outage for each in snapshots),
        *(each.doubt for each in snapshots if not request.is_close),
        *assessment.breaches,
    )
    return Recheck(
        candidates,
        assessment,
        warnings,
        [
            _figures(each, value.notional_usd)
            for each, value in zip(candidates, assessment.values, strict=True)
        ],
        next(filter(None, obstacles), None),
        1 if request.is_close else risk.desk_limits.approvals_needed(assessment.notional_usd),
    )


def _warnings_of_close(agent: str, close: Candidate, now_ns: int) -> list[OrderWarning]:
    """A close's own bound is wider than a stock's orders usually reach, and is no mistake."""
    terms, names = close.terms, [MARKET_SHUT, "certain_loss"]
    bound = None if close.mark is None else worst_price(close.market, terms.side, terms.action, close.mark)
    if bound is None or not is_no_worse(terms.action, terms.limit_price, bound):
        names.append("far_through_market")
    return [warning for warning in grave_warnings(agent, [close], now_ns) if warning.name in names]


def protection_of(stored: StoredRequest, recheck: Recheck, triggers: Triggers) -> Protection:
    """Of what the request's one order will fill."""
    [order, *others], request = recheck.candidates, stored.request
    terms = order.terms
    if others or order.market.payoff.is_closing(terms) or recheck.assessment.is_exit:
        cause = "A stop or a take-profit goes with a single order that opens a position."
        raise Refusal(
            Code.INVALID_ARGUMENT, cause, hint="To cover what is already held, protect the position."
        )
    position = PositionId(
        account=request.account,
        instrument_id=terms.instrument_id,
        market_ref=order.market.ref,
        side=terms.side,
        action="sell" if terms.action == "buy" else "buy",
        owner=request.agent,
    )
    entry_price = tighter(terms.action, terms.limit_price, order.mark)
    return protection_for(order.market, position, terms.count, triggers, entry_price)


def _check_better_price(stored: StoredRequest, snapshots: list[MarketSnapshot], limit_price: Decimal) -> None:
    [leg, *others] = stored.legs
    if others:
        raise Refusal(Code.INVALID_ARGUMENT, "A batch is approved at the prices that were asked.")
    check_typed_price(limit_price, leg.side, snapshots[0].market)
    if not is_no_worse(
        leg.action, limit_price, before := tighter(leg.action, leg.limit_price, leg.approved_price)
    ):
        way = "lower" if leg.action == "buy" else "raise"
        cause = f"Its limit is {usd_price(before)}. An approval can only {way} that."
        hint = "For a worse price, reject it and place an order of your own."
        raise Refusal(
            Code.INVALID_PRICE, cause, hint=hint, cap_usd=plain(before), value_usd=plain(limit_price)
        )


def _check_counts(stored: StoredRequest, snapshots: list[MarketSnapshot], counts: list[Decimal]) -> None:
    if len(counts) != len(stored.legs):
        raise Refusal(Code.INVALID_ARGUMENT, f"Give one count for each of its {len(stored.legs)} orders.")
    for leg, snapshot, count in zip(stored.legs, snapshots, counts, strict=True):
        if count > leg.count:
            raise Refusal(
                Code.INVALID_COUNT,
                f"The agent asked for {quantity(leg.count)}. An approval can lower that, and not raise it.",
                cap=plain(leg.count),
                value=plain(count),
            )
        check_count(count, snapshot.market)
        check_fraction(
            count, leg.tif, snapshot.market, "Approve a whole count, or place an order of your own."
        )


def _stored_obstacle(desk: Desk, tx: Tx, stored: StoredRequest) -> Refusal | None:
    try:
        require_pending(tx, stored)
        for leg in stored.legs:
            check_still_replaceable(tx, stored, leg)
    except Refusal as refusal:
        return refusal
    account, proposal = desk.account(stored.request.account), stored.proposal(tx)
    if (
        proposal.digest != stored.request.digest
        or (proposal.venue, proposal.mode) != (account.venue_name, account.mode)
        or len(stored.legs_in(State.PENDING)) < len(stored.legs)
    ):
        cause = "The stored request is not the one that the agent made."
        return Refusal(Code.DIGEST_MISMATCH, cause, hint="Reject it, and run `signoff audit verify`.")
    return None


def _figures(candidate: Candidate, notional_usd: Decimal) -> Figures:
    terms, book, market = candidate.terms, candidate.book, candidate.market
    mark = candidate.mark
    return Figures(
        notional_usd=notional_usd,
        loss_usd=stakes(market, terms, mark).loss_usd,
        fill_price=execution(market, terms, book).average_price if book else None,
        mark=mark,
    )
