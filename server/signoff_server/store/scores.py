"""Each owner's running totals on an account, so that the scoreboard reads no fills.

Every amount is added to two rows: its quarter of an hour, and its UTC day. A day in any time zone begins on
a quarter of an hour, so a period is some quarters and then whole days.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple, cast

from sqlalchemy import (
    BigInteger,
    String,
    and_,
    bindparam,
    delete,
    func,
    select,
    text,
    type_coerce,
    union_all,
    update,
)
from sqlmodel import col

from signoff_server.store.columns import MicroDollars, select_of
from signoff_server.store.records import AccountRow, RequestRow
from signoff_server.store.tables import AccountTable, FillTable, PostingTable, RequestTable, ScoreTable, every
from signoff_server.store.tx import Tx
from signoff_shared.clock import DAY_NS, MINUTE_NS, day_start_ns
from signoff_shared.money import ZERO
from signoff_shared.orders import OUTSIDE, Mode, State

QUARTER_NS = 15 * MINUTE_NS
POSTING_NET_USD = type_coerce(
    col(PostingTable.realised_usd) + col(PostingTable.funding_usd) - col(PostingTable.fee_usd), MicroDollars
)

# What a request in each state counts as. One that was withdrawn or voided was never decided, or never sent.
_DECISIONS = {
    **dict.fromkeys(
        (State.APPROVED, State.SENDING, State.UNKNOWN, State.ACCEPTED, State.REFUSED), "approved"
    ),
    State.REJECTED: "rejected",
    State.EXPIRED: "expired",
}
_AMOUNTS = ("realised_usd", "funding_usd", "fee_usd")


class Totals(NamedTuple):
    realised_usd: Decimal = ZERO
    funding_usd: Decimal = ZERO
    fee_usd: Decimal = ZERO
    wins: int = 0
    losses: int = 0
    approved: int = 0
    rejected: int = 0
    expired: int = 0

    @property
    def booked_usd(self) -> Decimal:
        """Realised, with funding and after fees."""
        return self.realised_usd + self.funding_usd - self.fee_usd


def rows_since(*names: str) -> Any:
    """A subquery for these columns of the rows that make up a period. `period` gives its values."""
    start_ns, span_ns = col(ScoreTable.start_ns), col(ScoreTable.span_ns)
    since_ns, midnight_ns = (bindparam(name, type_=BigInteger) for name in ("since_ns", "midnight_ns"))
    rows = select(*(getattr(ScoreTable, name) for name in names)).where(
        col(ScoreTable.account) == bindparam("account", type_=String)
    )
    return union_all(
        rows.where(and_(span_ns == QUARTER_NS, start_ns >= since_ns, start_ns < midnight_ns)),
        rows.where(and_(span_ns == DAY_NS, start_ns >= midnight_ns)),
    ).subquery()


def period(account: str, since_ns: int) -> dict[str, object]:
    return {"account": account, "since_ns": since_ns, "midnight_ns": since_ns + -since_ns % DAY_NS}


_ROWS = rows_since("owner", *Totals._fields)
_TOTALS = select(_ROWS.c.owner, *(func.sum(_ROWS.c[name]) for name in Totals._fields)).group_by(_ROWS.c.owner)
_CHANGES = ", ".join(f":{name}" for name in Totals._fields)
# One statement, since it is on every order's path. SQLite and PostgreSQL spell it alike.
_ADD = text(
    f"INSERT INTO scores (account, owner, span_ns, start_ns, {', '.join(Totals._fields)}) VALUES"
    f" (:account, :owner, {QUARTER_NS}, :quarter_ns, {_CHANGES}),"
    f" (:account, :owner, {DAY_NS}, :day_ns, {_CHANGES})"
    " ON CONFLICT (account, span_ns, start_ns, owner) DO UPDATE SET "
    + ", ".join(f"{name} = scores.{name} + excluded.{name}" for name in Totals._fields)
).bindparams(*(bindparam(name, type_=MicroDollars) for name in _AMOUNTS))
_ACCOUNTS = every(AccountRow).order_by(col(AccountTable.name))
_FIRST_QUARTER = select(func.min(col(ScoreTable.start_ns))).where(
    col(ScoreTable.account) == bindparam("account", type_=String),
    col(ScoreTable.span_ns) == QUARTER_NS,
    col(ScoreTable.start_ns) > 0,  # what an account came with is dated zero
)


def totals(tx: Tx, account: str, since_ns: int = 0) -> dict[str | None, Totals]:
    """By owner, from the start of a quarter of an hour until now."""
    return {owner or None: Totals(*sums) for owner, *sums in tx.values(_TOTALS, **period(account, since_ns))}


def realised_and_fees_usd(tx: Tx, owner: str, mode: Mode, since_ns: int) -> tuple[Decimal, Decimal]:
    """Over all the accounts of one mode."""
    names = [each.name for each in accounts(tx) if each.mode == mode]
    found = [totals(tx, name, since_ns).get(owner, Totals()) for name in names]
    return sum((each.realised_usd for each in found), ZERO), sum((each.fee_usd for each in found), ZERO)


def accounts(tx: Tx) -> list[AccountRow]:
    """By name, with those that have left config.toml."""
    return tx.load(AccountRow, _ACCOUNTS)


def first_quarter_ns(tx: Tx, account: str) -> int | None:
    """When anyone first asked for anything there, or traded."""
    [(start_ns,)] = tx.values(_FIRST_QUARTER, account=account)
    return cast(int | None, start_ns)


def add_postings(tx: Tx, account: AccountRow, postings: Iterable[Mapping[str, Any]], sign: int) -> None:
    """With a `sign` of -1, take out postings that are being undone."""
    for posting in postings:
        if posting["generation"] != account.generation:
            continue
        amounts = {name: posting[name] for name in _AMOUNTS}
        if result_usd := posting["round_trip_usd"]:
            amounts["wins" if result_usd > 0 else "losses"] = 1
        if any(amounts.values()) or posting["fill_id"]:  # a deposit puts nobody on the scoreboard
            _add(tx, account.name, posting["owner"], posting["at_ns"], amounts, sign)


def count_decision(tx: Tx, request: RequestRow, was: State) -> None:
    """Call this when a request's state has changed. It counts at the time when it was asked."""
    before, after = _DECISIONS.get(was), _DECISIONS.get(request.state)
    if before != after and is_in_books(tx, request):
        changes = {name: change for name, change in ((before, -1), (after, 1)) if name}
        _add(tx, request.account, request.agent, request.created_at_ns, changes)


def is_in_books(tx: Tx, request: RequestRow) -> bool:
    """Whether it was asked since its account's books last began anew."""
    account = tx.get(AccountRow, request.account)
    is_earlier = account.generation > 1 and request.created_at_ns < account.books_start_at_ns
    return request.mode == account.mode and not is_earlier


def recount_decisions(tx: Tx, account: AccountRow) -> None:
    """From the requests. In an older release's store, only the last fill before a reset dates that reset."""
    is_its = col(ScoreTable.account) == account.name
    tx.execute(update(ScoreTable).where(is_its).values(approved=0, rejected=0, expired=0))
    is_earlier = (col(FillTable.account) == account.name, col(FillTable.generation) < 0)
    reset_at_ns = tx.scalar(select(func.max(col(FillTable.at_ns))).where(*is_earlier)) or 0
    asked_at_ns = col(RequestTable.created_at_ns)
    query = select_of(RequestTable.agent, asked_at_ns, RequestTable.state).where(
        col(RequestTable.account) == account.name,
        col(RequestTable.mode) == account.mode,
        asked_at_ns >= (account.books_start_at_ns if account.generation > 1 else reset_at_ns + 1),
    )
    counts = Counter(
        (agent, at_ns - at_ns % QUARTER_NS, _DECISIONS[state])
        for agent, at_ns, state in tx.execute(query)
        if state in _DECISIONS
    )
    for (agent, at_ns, decision), count in counts.items():
        _add(tx, account.name, agent, at_ns, {decision: count})


def clear(tx: Tx, account: str) -> None:
    tx.execute(delete(ScoreTable).where(col(ScoreTable.account) == account))


def _add(
    tx: Tx, account: str, owner: str | None, at_ns: int, amounts: Mapping[str, Any], sign: int = 1
) -> None:
    changes = Totals()._asdict() | {name: sign * amount for name, amount in amounts.items()}
    starts = {"quarter_ns": at_ns - at_ns % QUARTER_NS, "day_ns": day_start_ns(at_ns)}
    tx.values(_ADD, account=account, owner=owner or OUTSIDE, **starts, **changes)
