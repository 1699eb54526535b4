"""A request with its legs, and the only way that they change state."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pydantic import JsonValue
from sqlalchemy import ColumnElement, bindparam, select
from sqlmodel import col

from signoff_server.core.lifecycle import RESERVING, check_step, request_state
from signoff_server.store.tables import DayRow, EntryRow, InstrumentRow, LegRow, RequestRow
from signoff_server.store.tx import Tx
from signoff_shared.clock import utc_day
from signoff_shared.journal import EventKind
from signoff_shared.money import ZERO
from signoff_shared.orders import State
from signoff_shared.proposal import Proposal, ProposedLeg

_LEGS = select(LegRow).where(col(LegRow.request_id) == bindparam("request_id")).order_by(col(LegRow.id))
_CASE = _LEGS.with_only_columns(RequestRow, LegRow).join_from(LegRow, RequestRow)
_MARKET_REF = select(col(InstrumentRow.ref)).where(col(InstrumentRow.id) == bindparam("id"))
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
class Case:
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
            ProposedLeg(market_ref=tx.values(_MARKET_REF, id=leg.instrument_id)[0][0], terms=leg.terms)
            for leg in self.legs
        ]
        return Proposal(
            agent=request.agent, account=request.account, venue=request.venue, mode=request.mode, legs=legs
        )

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
            EntryRow, col(EntryRow.request_id) == self.request.id, order_by=col(EntryRow.seq).desc()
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
            leg.state, leg.changed_at_ns = to, tx.now_ns
        self.request.state = request_state([leg.state for leg in self.legs])
        self.request.ended_at_ns = None if self.request.state in RESERVING else tx.now_ns
        moved: list[JsonValue] = [index for index, leg in enumerate(self.legs) if any(leg is m for m in legs)]
        data = {"legs": moved, **(data or {})} | ({"rolled_back": True} if rolled_back else {})
        self.record(tx, _EVENTS[to], actor, summary, data)

    def end(self, tx: Tx, to: State, actor: str, summary: str, reason: str | None) -> None:
        """End what has not been sent."""
        if self.request.decided_by is None:
            self.request.decided_by, self.request.decided_at_ns = actor, tx.now_ns
        self.request.reason = reason
        legs = self.legs_in(State.PENDING, State.APPROVED)
        self.move(tx, legs, to, actor, f"{summary}: {reason}" if reason else summary, {"reason": reason})

    def _count_against_day(self, tx: Tx, leg: LegRow, sign: int) -> None:
        request = self.request
        day = utc_day(leg.sent_at_ns or tx.now_ns)
        key = {"day": day, "agent": request.agent, "account": request.account, "mode": request.mode}
        row = tx.find(DayRow, tuple(key.values())) or tx.add(DayRow.model_validate(key))
        row.used_usd += sign * leg.charge_usd
        row.auto_used_usd += sign * leg.auto_charge_usd
        row.orders += sign


def load_case(tx: Tx, request: RequestRow) -> Case:
    return Case(request, tx.load(_LEGS, request_id=request.id))


def case_by_id(tx: Tx, request_id: int) -> Case | None:
    """In one query, since each step of a send starts here."""
    rows = tx.session.execute(_CASE, {"request_id": request_id}).all()
    return Case(rows[0][0], [leg for _, leg in rows]) if rows else None


def case_of(tx: Tx, leg: LegRow) -> Case:
    return load_case(tx, tx.get(RequestRow, leg.request_id))


def load_cases(
    tx: Tx, *where: ColumnElement[bool], order_by: Any = None, limit: int | None = None
) -> list[Case]:
    requests = tx.all(RequestRow, *where, order_by=order_by, limit=limit)
    if not requests:
        return []
    chosen = select(col(RequestRow.id)).where(*where).order_by(order_by).limit(limit)
    legs = defaultdict(list)
    for leg in tx.all(LegRow, col(LegRow.request_id).in_(chosen), order_by=col(LegRow.id)):
        legs[leg.request_id].append(leg)
    return [Case(request, legs[request.id]) for request in requests]
