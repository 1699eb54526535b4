"""Judge a waiting request against the market as it stands. The ticket and the approval use the same one."""

from dataclasses import dataclass
from decimal import Decimal

from signoff_server.core.intent import check_count
from signoff_server.core.limits import Assessment, Candidate, RiskState, assess
from signoff_server.core.valuation import execution, stakes
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.requests import require_pending
from signoff_server.desk.execution.amend import check_still_replaceable
from signoff_server.desk.risk.limit_usage import risk_state
from signoff_server.desk.risk.pretrade import MarketSnapshot, PretradeCheck, read_markets
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_shared.api.ticket import Figures
from signoff_shared.api.views import OrderWarning
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import plain, quantity
from signoff_shared.orders import State


@dataclass(frozen=True)
class Recheck:
    standing: RiskState
    candidates: list[Candidate]  # with the counts to be approved
    assessment: Assessment
    warnings: list[OrderWarning]
    figures: list[Figures]
    blocker: Refusal | None

    @property
    def approvals_needed(self) -> int:
        return self.standing.desk_limits.approvals_needed(self.assessment.notional_usd)


async def read_leg_markets(desk: Desk, stored: StoredRequest, *, fresh: bool) -> list[MarketSnapshot]:
    account = desk.account(stored.request.account)
    snapshots = await read_markets(desk, account, [leg.instrument_id for leg in stored.legs], fresh=fresh)
    return [snapshots[leg.instrument_id] for leg in stored.legs]


def endorsements(stored: StoredRequest) -> dict[str, list[Decimal]]:
    """The counts that each operator has said yes to so far."""
    return {name: [Decimal(count) for count in counts] for name, counts in stored.request.approvals.items()}


def recheck_request(
    desk: Desk, tx: Tx, stored: StoredRequest, snapshots: list[MarketSnapshot], counts: list[Decimal]
) -> Recheck:
    request, review = stored.request, PretradeCheck(tx)
    _check_counts(stored, snapshots, counts)
    standing = risk_state(desk, tx, request.agent, request.account, leaving_out=request.id)
    candidates = [
        review.candidate(leg.terms.with_count(count), snapshot, request.id)
        for leg, snapshot, count in zip(stored.legs, snapshots, counts, strict=True)
    ]
    assessment = assess(standing, candidates, may_park=False)
    marks_when_asked = [leg.mark_when_asked for leg in stored.legs]
    obstacles = (
        _standing_obstacle(desk, tx, stored),
        *(each.outage for each in snapshots),
        *assessment.breaches,
    )
    return Recheck(
        standing,
        candidates,
        assessment,
        review.warnings(request.agent, candidates, assessment.unchecked, request.id, marks_when_asked),
        [
            _figures(each, value.notional_usd)
            for each, value in zip(candidates, assessment.values, strict=True)
        ],
        next(filter(None, obstacles), None),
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


def _standing_obstacle(desk: Desk, tx: Tx, stored: StoredRequest) -> Refusal | None:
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
