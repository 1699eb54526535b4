"""Whose a payment is, when that is not whoever holds its market as it is paid. Each gives owners' weights."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from itertools import pairwise

from sqlmodel import col

from signoff_server.store import books, ledger
from signoff_server.store.columns import select_of
from signoff_server.store.corporate_actions import conversions
from signoff_server.store.records import AccountRow
from signoff_server.store.tables import PostingTable
from signoff_server.store.tx import Tx
from signoff_shared.clock import DAY_NS
from signoff_shared.money import ONE, ZERO
from signoff_shared.orders import OUTSIDE

Weights = dict[str, Decimal]

_PAID_WITHIN_NS = 90 * DAY_NS  # of a dividend's record date
_ROUNDED_BY = Decimal("0.0001")  # the most by which a venue may misstate the shares that it paid on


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
    """Under whichever symbol the shares had then."""
    weights: Weights = defaultdict(Decimal)
    for each in _same_shares(tx, account, instrument_id):
        for lot in sorted(ledger.lots_at(tx, each, account.generation, at_ns + 1, 0)):
            weights[lot.owner or OUTSIDE] += abs(lot.count)
    return weights or {OUTSIDE: ONE}


def last_held_at_ns(
    tx: Tx, account: AccountRow, instrument_id: int, count: Decimal | None, by_ns: int
) -> int:
    """The latest time up to `by_ns` at which the account held just that many, or any at all.

    If it never did, the shares may be from before the books began. In older books it is `by_ns`.
    """
    since_ns, found = by_ns - _PAID_WITHIN_NS, []
    for each in _same_shares(tx, account, instrument_id):
        steps = ledger.lots_until(tx, each, account.generation, by_ns + 1, 0)
        counts = {at_ns: abs(sum((lot.count for lot in lots), ZERO)) for at_ns, lots in steps}
        for (_, held), (until_ns, _) in pairwise([*counts.items(), (by_ns + 1, ZERO)]):
            if held and until_ns > since_ns and (count is None or abs(held - abs(count)) <= _ROUNDED_BY):
                found.append(until_ns - 1)
    return max(
        found, default=account.books_start_at_ns - 1 if account.books_start_at_ns > since_ns else by_ns
    )


def _same_shares(tx: Tx, account: AccountRow, instrument_id: int) -> list[int]:
    """The market, and those of its earlier and later symbols."""
    found = [instrument_id]
    for market in found:  # it grows
        for each in conversions(tx, market, account.generation):
            if each.kind != "merger":
                found += {each.instrument_id, each.new_instrument_id}.difference(found)
    return found
