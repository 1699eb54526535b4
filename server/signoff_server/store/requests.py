"""A request with its legs, and the only way that they change state."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pydantic import JsonValue
from sqlalchemy import ColumnElement, bindparam, func, or_, select
from sqlmodel import col

from signoff_server.core.lifecycle import RESERVING, check_step, request_state
from signoff_server.store import hindsight, scores
from signoff_server.store.columns import is_among, select_of, slices
from signoff_server.store.records import DayRow, EntryRow, InstrumentRow, LegRow, RequestRow
from signoff_server.store.tables import AgentTable, EntryTable, LegTable, RequestTable, every
from signoff_server.store.tx import Tx
from signoff_shared.clock import utc_day
from signoff_shared.journal import EventKind
from signoff_shared.money import ZERO
from signoff_shared.orders import State
from signoff_shared.proposal import Proposal, ProposedLeg

_LEGS = every(LegRow).where(col(LegTable.request_id) == bindparam("request_id")).order_by(col(LegTable.id))

_WAITING = select_of(RequestTable.expires_at_ns, RequestTable.id).where(
    col(RequestTable.state) == State.PENDING, col(RequestTable.expires_at_ns) > bindparam("now_ns")
)
_BY_CLIENT_ID = every(RequestRow).where(
    col(RequestTable.agent) == bindparam("agent"), col(RequestTable.client_order_id) == bindparam("id")
)
_BY_TOKEN = every(RequestRow).where(
    col(RequestTable.agent) == bindparam("agent"), col(RequestTable.confirm_token_hash) == bindparam("hash")
)
_ID, _STATE = col(RequestTable.id), col(RequestTable.state)
_IS_PENDING, _IS_APPROVED = is_among(_STATE, State.PENDING), is_among(_STATE, State.APPROVED)
_DECIDED_AT_NS = func.coalesce(col(RequestTable.decided_at_ns), 0)
_DEADLINES = select(
    select(func.min(col(RequestTable.expires_at_ns))).where(_IS_PENDING).scalar_subquery(),
    select(func.min(_DECIDED_AT_NS)).where(_IS_APPROVED).scalar_subquery(),
    select(func.min(col(AgentTable.deadman_due_ns))).scalar_subquery(),
)
_EVENTS: dict[State, EventKind] = {
    State.APPROVED: "request.approved",
    State.SENDING: "request.sending",
    State.UNKNOWN: "request.unknown",
    State.ACCEPTED: "request.accepted",
    State.REFUSED: "request.refused",
    State.REJECTED: "request.rejected",
    State.EXPIRED: "request.expired",
    State.WITHDRAWN: "request.withdrawn",
    State.VOIDED: "request.voided",
}


@dataclass(frozen=True)
class StoredRequest:
    request: RequestRow
    legs: list[LegRow]

    @property
    def notional_usd(self) -> Decimal:
        return sum((leg.notional_usd for leg in self.legs), ZERO)

    def legs_in(self, *states: State) -> list[LegRow]:
        return [leg for leg in self.legs if leg.state in states]

    def proposal(self, tx: Tx) -> Proposal:
        """From the rows as they are now, so that its digest shows any edit to them."""
        request = self.request
        legs = [
            ProposedLeg(market_ref=tx.get(InstrumentRow, leg.instrument_id).ref, terms=leg.terms)
            for leg in self.legs
        ]
        return Proposal.model_validate(vars(request) | {"legs": legs})

    def record(
        self, tx: Tx, kind: EventKind, actor: str, summary: str, data: dict[str, JsonValue] | None = None
    ) -> None:
        request = self.request
        tx.record(
            kind,
            actor,
            f"#{request.id} {summary}",
            request_id=request.id,
            agent=request.agent,
            account=request.account,
            data=data,
        )

    def recorded_names(self, tx: Tx) -> JsonValue:
        """Its markets' names, as the journal last gave them. Release 0.1.0 recorded none."""
        entries = tx.all(
            EntryRow, col(EntryTable.request_id) == self.request.id, order_by=col(EntryTable.seq).desc()
        )
        return next((entry.data["markets"] for entry in entries if "markets" in entry.data), None)

    def move(
        self,
        tx: Tx,
        legs: list[LegRow],
        to: State,
        actor: str,
        summary: str,
        data: dict[str, JsonValue] | None = None,
        *,
        rolled_back: bool = False,
    ) -> None:
        """A compare-and-set: the rows were read in this transaction, which holds the only write lock."""
        for leg in legs:
            check_step(leg.state, to, was_guessed=leg.was_guessed, rolled_back=rolled_back)
            if State.ACCEPTED in (leg.state, to):
                self._count_against_day(tx, leg, 1 if to is State.ACCEPTED else -1)
            was, leg.state, leg.changed_at_ns = leg.state, to, tx.now_ns
            hindsight.note_outcome(tx, self.request, leg, was)
        was, self.request.state = self.request.state, request_state([leg.state for leg in self.legs])
        scores.count_decision(tx, self.request, was)
        self.request.ended_at_ns = None if self.request.state in RESERVING else tx.now_ns
        moved: list[JsonValue] = [index for index, leg in enumerate(self.legs) if any(leg is m for m in legs)]
        data = {"legs": moved, **(data or {})} | ({"rolled_back": True} if rolled_back else {})
        self.record(tx, _EVENTS[to], actor, summary, data)

    def end(self, tx: Tx, to: State, actor: str, summary: str, reason: str | None, **data: JsonValue) -> None:
        """End what has not been sent."""
        if self.request.decided_by is None:
            self.request.decided_by, self.request.decided_at_ns = actor, tx.now_ns
        self.request.reason = reason
        legs = self.legs_in(State.PENDING, State.APPROVED)
        summary = f"{summary}: {reason}" if reason else summary
        self.move(tx, legs, to, actor, summary, {"reason": reason, **data})

    def _count_against_day(self, tx: Tx, leg: LegRow, sign: int) -> None:
        request = self.request
        day = utc_day(leg.sent_at_ns or tx.now_ns)
        row = tx.find_or_add(DayRow(day=day, agent=request.agent, account=request.account, mode=request.mode))
        row.used_usd += sign * leg.charge_usd
        row.auto_used_usd += sign * leg.auto_charge_usd
        row.orders += sign


def load_request(tx: Tx, request: RequestRow) -> StoredRequest:
    return StoredRequest(request, tx.load(LegRow, _LEGS, request_id=request.id))


def request_by_id(tx: Tx, request_id: int) -> StoredRequest | None:
    return load_request(tx, request) if (request := tx.find(RequestRow, request_id)) else None


def request_of(tx: Tx, leg: LegRow) -> StoredRequest:
    return load_request(tx, tx.get(RequestRow, leg.request_id))


def requests_in(tx: Tx, *states: State, agent: str | None = None) -> list[StoredRequest]:
    """Oldest first."""
    is_its = [] if agent is None else [col(RequestTable.agent) == agent]
    return _load(tx, _STATE.in_(states), *is_its, order_by=_ID)


def requests_by_id(tx: Tx, request_ids: list[int]) -> list[StoredRequest]:
    """In the order of the ids."""
    found = {each.request.id: each for some in slices(request_ids) for each in _load(tx, _ID.in_(some))}
    return [found[request_id] for request_id in request_ids]


def waiting_on_account(tx: Tx, account: str, first_agent: str, limit: int) -> list[StoredRequest]:
    """That agent's first, then oldest first."""
    is_its = col(RequestTable.agent) == first_agent
    where = (_IS_PENDING, col(RequestTable.expires_at_ns) > tx.now_ns, col(RequestTable.account) == account)
    own = _load(tx, *where, is_its, order_by=_ID, limit=limit)
    return own + _load(tx, *where, ~is_its, order_by=_ID, limit=limit - len(own))


def waiting_ids(tx: Tx) -> list[int]:
    """Soonest to expire first."""
    return [request_id for _, request_id in sorted(map(tuple, tx.values(_WAITING, now_ns=tx.now_ns)))]


def expiring_by(tx: Tx, at_ns: int, limit: int | None = None) -> list[StoredRequest]:
    """Oldest first."""
    return _load(tx, _IS_PENDING, col(RequestTable.expires_at_ns) <= at_ns, order_by=_ID, limit=limit)


def approved_by_then(tx: Tx, at_ns: int) -> list[StoredRequest]:
    """Those that were approved at or before a time, and are not yet being sent."""
    return _load(tx, _IS_APPROVED, at_ns >= _DECIDED_AT_NS)


def with_unsent_approval(tx: Tx) -> list[StoredRequest]:
    return _load(tx, _ID.in_(select(col(LegTable.request_id)).where(col(LegTable.state) == State.APPROVED)))


def last_ended(tx: Tx, limit: int) -> list[StoredRequest]:
    ended_at_ns = col(RequestTable.ended_at_ns)
    return _load(tx, ended_at_ns.is_not(None), order_by=ended_at_ns.desc(), limit=limit)


def open_since(tx: Tx, account: str, since_ns: int) -> list[StoredRequest]:
    ended_at_ns = col(RequestTable.ended_at_ns)
    was_open = or_(ended_at_ns.is_(None), ended_at_ns >= since_ns)
    return _load(tx, was_open, col(RequestTable.account) == account, order_by=_ID)


def agents_newest(
    tx: Tx, agent: str, state: State | None, before_id: int | None, limit: int
) -> list[StoredRequest]:
    where = [col(RequestTable.agent) == agent]
    where += [] if state is None else [col(RequestTable.state) == state]
    where += [] if before_id is None else [before_id > _ID]
    return _load(tx, *where, order_by=_ID.desc(), limit=limit)


def request_by_client_id(tx: Tx, agent: str, client_order_id: str) -> RequestRow | None:
    return next(iter(tx.load(RequestRow, _BY_CLIENT_ID, agent=agent, id=client_order_id)), None)


def request_by_token(tx: Tx, agent: str, token_hash: str) -> RequestRow | None:
    return next(iter(tx.load(RequestRow, _BY_TOKEN, agent=agent, hash=token_hash)), None)


def earliest_times_ns(tx: Tx) -> tuple[int | None, int | None, int | None]:
    """The first expiry of a waiting request, the oldest unsent approval, and the first dead-man due."""
    [(expires_at_ns, approved_at_ns, deadman_due_ns)] = tx.values(_DEADLINES)
    return expires_at_ns, approved_at_ns, deadman_due_ns


def _load(
    tx: Tx, *where: ColumnElement[bool], order_by: Any = None, limit: int | None = None
) -> list[StoredRequest]:
    requests = tx.all(RequestRow, *where, order_by=order_by, limit=limit)
    if not requests:
        return []
    chosen = select(col(RequestTable.id)).where(*where).order_by(order_by).limit(limit)
    legs = defaultdict(list)
    for leg in tx.all(LegRow, col(LegTable.request_id).in_(chosen), order_by=col(LegTable.id)):
        legs[leg.request_id].append(leg)
    return [StoredRequest(request, legs[request.id]) for request in requests]
