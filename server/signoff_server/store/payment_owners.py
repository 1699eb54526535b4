"""Whose a payment is, when that is not whoever holds its market as it is paid. Each gives owners' weights."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal

from sqlmodel import col

from signoff_server.core.lots import Lot
from signoff_server.store import books, ledger
from signoff_server.store.columns import select_of
from signoff_server.store.records import AccountRow
from signoff_server.store.tables import PostingTable
from signoff_server.store.tx import Tx
from signoff_shared.clock import DAY_NS
from signoff_shared.money import ONE, ZERO
from signoff_shared.orders import OUTSIDE

Weights = dict[str, Decimal]

_PAID_WITHIN_NS = 90 * DAY_NS  # of a dividend's record date
_STILL_OPEN_NS = 2**63


def traders(tx: Tx, account: str, fill_weights: Iterable[tuple[str, Decimal]]) -> Weights:
    """The owners of the lots that those fills opened or closed. A fill from before the books is outside's."""
    weights: Weights = defaultdict(Decimal)
    for ref, weight in fill_weights:
        volumes: Weights = defaultdict(Decimal)
        if fill := books.fill_by_ref(tx, account, ref):
            for owner, volume_usd in tx.execute(
                select_of(PostingTable.owner, PostingTable.volume_usd).where(
                    col(PostingTable.instrument_id) == fill.instrument_id,
                    col(PostingTable.at_ns) == fill.at_ns,
                    col(PostingTable.fill_id) == fill.id,
                )
            ):
                volumes[owner or OUTSIDE] += volume_usd
        parts = volumes if any(volumes.values()) else {OUTSIDE: ONE}
        for owner, part in parts.items():
            weights[owner] += weight * part / sum(parts.values())
    return weights


def holders_at(tx: Tx, account: AccountRow, instrument_id: int, at_ns: int) -> Weights:
    weights: Weights = defaultdict(Decimal)
    for lot in ledger.lots_at(tx, instrument_id, account.generation, at_ns + 1):
        weights[lot.owner or OUTSIDE] += abs(lot.count)
    return weights or {OUTSIDE: ONE}


def last_held_at_ns(tx: Tx, account: AccountRow, instrument_id: int, count: Decimal, by_ns: int) -> int:
    """The latest time up to `by_ns` at which the account held just that many, or else `by_ns`."""
    changes: dict[int, Decimal] = defaultdict(Decimal, {by_ns: ZERO})
    for lot, closed_at_ns in _held_since(tx, account, instrument_id, by_ns - _PAID_WITHIN_NS):
        changes[lot.opened_at_ns] += lot.count
        changes[closed_at_ns] -= lot.count
    held, found_ns = ZERO, by_ns
    for at_ns in sorted(each for each in changes if each <= by_ns):
        held += changes[at_ns]
        found_ns = at_ns if abs(held) == abs(count) else found_ns
    return found_ns


def _held_since(tx: Tx, account: AccountRow, instrument_id: int, since_ns: int) -> list[tuple[Lot, int]]:
    still_open = [(lot, _STILL_OPEN_NS) for lot in ledger.open_lots(tx, instrument_id)]
    return still_open + ledger.lots_closed_after(tx, account, instrument_id, since_ns)
