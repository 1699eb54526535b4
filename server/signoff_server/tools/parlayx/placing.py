"""What every submit tool shares: its options, its one request, and what is said of each entry."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from signoff_server.core.intent import Intent
from signoff_server.desk.approval.submit import Submission, submit
from signoff_server.desk.queries.order_chains import Version
from signoff_server.tools.arguments import Probability
from signoff_server.tools.outcomes import (
    IF_IMPATIENT,
    approval_notice,
    cancel_notice,
    cause_code,
    leg_summary,
    meaning,
    operator_note,
)
from signoff_server.tools.parlayx.errors import failure
from signoff_server.tools.parlayx.exchanges import Exchange
from signoff_server.tools.parlayx.orders import Order, status_of
from signoff_server.tools.parlayx.shapes import Sent, Status
from signoff_server.tools.registry import Call
from signoff_server.tools.results import CamelResult, IfAny, Time
from signoff_shared.api.views import LegView, RequestView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import Exact
from signoff_shared.orders import Mode, State, TimeInForce

T = TypeVar("T")

IdempotencyKey = Annotated[str, Field(max_length=256, pattern=r"\S"), AfterValidator(str.strip)]
_TIFS: dict[str, TimeInForce] = {"GTC": "gtc", "GTD": "gtc", "IOC": "ioc", "FAK": "ioc", "FOK": "fok"}

ONE_ORDER = (
    " status PENDING means NOT placed: a human has 15 minutes at most to decide, so wait with get_request "
    "and do not submit it again. ORDER_RECONCILIATION_REQUIRED: it may be live, so stop and read it back."
)
A_BATCH = (
    " The batch is held to your limits, and decided by a human, as a whole. Read each entry, not the call's "
    "success. PENDING: NOT placed yet; wait with get_request. ORDER_RECONCILIATION_REQUIRED: it may be live, "
    "so read it back by orderId. Any other error: not placed. Never resend a batch under a new key."
)


Chance = Annotated[
    Probability | None,
    Field(
        description="your own chance, 0 to 1, that the outcome which the price is for wins, even if you sell"
    ),
]


class Reasoned(Sent):
    rationale: str | None = Field(
        None, max_length=10_000, description="why, briefly, for the human who decides"
    )


class Keyed(Reasoned):
    idempotency_key: IdempotencyKey | None = Field(
        None, description="the same key makes a retry safe; without one, a retry is a second order"
    )

    @model_validator(mode="before")
    @classmethod
    def _order_may_be_wrapped(cls, sent: object) -> object:
        """ParlayX publishes an order's fields, and not whether its tools nest them under `order`."""
        if not isinstance(sent, dict) or not isinstance(order := sent.get("order"), dict):
            return sent
        rest = {name: value for name, value in sent.items() if name != "order"}
        if twice := sorted(order.keys() & rest.keys()):
            raise ValueError(f"{twice[0]} is given both inside order and beside it")
        return order | rest


class Policy(Sent):
    """A `timeInForce`. Each exchange narrows `type`."""

    type: str

    @model_validator(mode="before")
    @classmethod
    def _type_may_stand_alone(cls, sent: object) -> object:
        return {"type": sent} if isinstance(sent, str) else sent

    @property
    def tif(self) -> TimeInForce:
        return _TIFS[self.type]

    @property
    def good_till_s(self) -> int | None:
        return None


class DatedPolicy(Policy):
    expires_at: AwareDatetime | None = Field(None, description="GTD only; ISO-8601 with a zone")

    @model_validator(mode="after")
    def _only_gtd_has_a_date(self) -> Self:
        if (self.type == "GTD") != (self.expires_at is not None):
            raise ValueError("GTD needs expiresAt, and no other type takes it")
        return self

    @property
    def good_till_s(self) -> int | None:
        return None if self.expires_at is None else int(self.expires_at.timestamp())


class Approval(CamelResult):
    """Where the request stands. It leads each result, so that a model reads it first."""

    next_step: str
    placed: Literal["no", "yes", "some", "unknown"] = Field(description="no: provably nothing, so far")
    state: State
    pending_id: int
    summary: list[str] = Field(description="each order in dollars; once approved, as approved")
    notional_usd: Exact
    account: str
    mode: Mode
    expires_at: Time = Field(description="the deadline for a decision")
    decided_by: str | None = Field(description="operator:NAME, rule:NAME, agent:NAME or signoff")
    reason: str | None
    operator_note: IfAny[str] = Field(None, description="left with an approval")


class Approved(CamelResult):
    approval: Approval


class EntryError(CamelResult):
    code: str = Field(description="ORDER_RECONCILIATION_REQUIRED: it may be live. Any other: not placed")
    message: str


@dataclass(frozen=True)
class Entry:
    """One order of a request."""

    version: Version
    leg: LegView
    order: Order  # that it is, or would amend

    @property
    def is_amendment(self) -> bool:
        """Then `order` has a life of its own, whatever becomes of this."""
        return self.version.key != self.order.chain.versions[0].key

    @property
    def is_in_doubt(self) -> bool:
        """Once approved it may be sent at any moment."""
        return status_of(self.version) == "SUBMITTED" or self.leg.state is State.APPROVED

    @property
    def problem(self) -> Refusal | None:
        """Unless it is placed or waits for a decision."""
        if self.is_in_doubt:
            return Refusal(
                Code.REPLY_LOST,
                f"The outcome of order {self.order.id} is unknown, and it may be live.",
                hint="Stop: do not submit it again. Read it back by that orderId, or wait with get_request "
                f"and pendingId {self.version.pending_id}.",
            )
        if self.leg.order or self.leg.state is State.PENDING:
            return None
        code = cause_code(self.leg) or Code.VENUE_REFUSED
        lead = self.unchanged if self.is_amendment else "Not placed."
        hint = "Try again shortly, under a new idempotencyKey." if code is Code.VENUE_UNAVAILABLE else None
        return Refusal(code, f"{lead} {meaning(code)} {self.version.reason or ''}".strip(), hint=hint)

    @property
    def unchanged(self) -> str:
        return f"The change was not made. The order that it would have amended is {self.order.status}."

    @property
    def error(self) -> EntryError | None:
        if (problem := self.problem) is None:
            return None
        restated = failure(problem)
        return EntryError(code=restated.code, message=restated.message)

    @property
    def status(self) -> Status | None:
        return None if self.problem else self.order.status


@dataclass(frozen=True)
class Outcome:
    approval: Approval
    entries: list[Entry]

    @property
    def only(self) -> Order:
        """A single submit fails as a whole, as it does on ParlayX."""
        [entry] = self.entries
        if problem := entry.problem:
            raise problem
        return entry.order


async def intents_of(
    call: Call, orders: Sequence[T], translate: Callable[[Call, T], Awaitable[Intent]]
) -> list[Intent]:
    intents = []
    for number, order in enumerate(orders, 1):
        try:
            intents.append(await translate(call, order))
        except Refusal as refusal:
            refusal.cause = f"Order {number} of {len(orders)}: {refusal.cause}"
            raise
    return intents


async def place(call: Call, exchange: Exchange, intents: Sequence[Intent], args: Reasoned) -> Outcome:
    key = args.idempotency_key if isinstance(args, Keyed) else None
    submission = Submission(intents[0], None, key, args.rationale, tuple(intents[1:]))
    request = (await submit(call.desk, call.caller, submission)).request
    with already_stored(request.pending_id):
        return await outcome_of(call, exchange, request)


@contextmanager
def already_stored(pending_id: int) -> Iterator[None]:
    """From here on no failure may say that nothing was placed."""
    try:
        yield
    except Refusal as refusal:
        cause = f"Request {pending_id} was made, and may be live, but could not be read back."
        raise Refusal(Code.INTERNAL_ERROR, cause) from refusal


async def outcome_of(call: Call, exchange: Exchange, request: RequestView) -> Outcome:
    entries = [
        Entry(version, version.leg, await Order.of(call, chain))
        for version, chain in await exchange.chains(call).of_request(request.pending_id)
        if version.leg
    ]
    return Outcome(_approval(request, entries), entries)


def _approval(request: RequestView, entries: list[Entry]) -> Approval:
    legs = [entry.leg for entry in entries]
    placed: Literal["no", "yes", "some", "unknown"] = "no"
    if any(entry.is_in_doubt for entry in entries):
        placed = "unknown"
    elif any(leg.order for leg in legs):
        placed = "yes" if all(leg.order for leg in legs) else "some"
    return Approval(
        next_step=_next_step(request, entries, placed),
        placed=placed,
        state=request.state,
        pending_id=request.pending_id,
        summary=[leg_summary(request, leg) for leg in legs],
        notional_usd=request.notional_usd,
        account=request.account,
        mode=request.mode,
        expires_at=request.expires_at_ns,
        decided_by=request.decided_by,
        reason=request.reason or None,
        operator_note=operator_note(request),
    )


def _next_step(request: RequestView, entries: list[Entry], placed: str) -> str:
    legs = [entry.leg for entry in entries]
    wait = f"call get_request with pendingId {request.pending_id} and waitSeconds 50{IF_IMPATIENT}"
    if placed == "unknown":
        return f"It may be live at the venue. Do NOT submit it again. Until that is known, {wait}."
    if legs[0].state is State.PENDING:
        stays = " The order that it would change stays as it is." * bool(legs[0].terms.replaces_order_id)
        return (
            f"NOT placed: it waits for a human.{stays} Do not submit it again. To learn the decision, "
            f"{wait}, as often as it takes. To take it back, call withdraw_request."
        )
    if placed == "no" and entries[0].is_amendment:
        return entries[0].unchanged
    lead = {"yes": "Placed", "some": "Only some were placed", "no": "Not placed"}[placed]
    canceled = "".join(dict.fromkeys(cancel_notice(leg.order) for leg in legs))
    return f"{approval_notice(request)}{lead}: {request.outcome}.{canceled}"
