"""A round trip is all that an owner did in a market, from holding nothing there to holding nothing again.

A dividend that is paid after the trip that earned it has ended is part of none.
"""

from decimal import Decimal
from typing import Any

from sqlalchemy import BigInteger, Integer, String, bindparam, func, select
from sqlmodel import col

from signoff_server.store.corporate_actions import conversions
from signoff_server.store.scores import POSTING_NET_USD
from signoff_server.store.tables import PaymentTable, PostingTable
from signoff_server.store.tx import Tx
from signoff_shared.money import ZERO

_ID, _AT_NS = col(PostingTable.id), col(PostingTable.at_ns)
_IS_ITS = (
    bindparam("until_ns", type_=BigInteger) >= _AT_NS,
    col(PostingTable.instrument_id) == bindparam("instrument_id", type_=BigInteger),
    col(PostingTable.generation) == bindparam("generation", type_=Integer),
    col(PostingTable.owner).is_not_distinct_from(bindparam("owner", type_=String)),
)
_LAST_END = (
    select(_AT_NS, _ID)
    .where(*_IS_ITS, col(PostingTable.round_trip_usd).is_not(None))
    .order_by(_AT_NS.desc(), _ID.desc())
    .limit(1)
)
_ENDED_AT_NS = bindparam("at_ns", type_=BigInteger)
_NET_SINCE = (
    select(func.sum(POSTING_NET_USD))
    .outerjoin_from(PostingTable, PaymentTable)
    .where(*_IS_ITS, _ENDED_AT_NS <= _AT_NS, bindparam("id", type_=BigInteger) < _ID)
    .where(func.coalesce(col(PaymentTable.held_at_ns), _AT_NS) >= _ENDED_AT_NS)
)


def add_up(tx: Tx, postings: list[dict[str, Any]], held_at_ns: dict[int, int]) -> None:
    """Put each round trip's result on the posting that ends it, which comes marked with a result of zero.

    The postings are one market's, in order, and not yet stored. One that closed at no known price or cost
    keeps its zero, and so is neither won nor lost. `held_at_ns` says when each dividend was earned.
    """
    ends = {each["owner"]: each for each in postings if each["round_trip_usd"] is not None}
    trips = {owner: _open_trip(tx, posting, posting["at_ns"]) for owner, posting in ends.items()}
    for posting in postings:
        if (owner := posting["owner"]) not in trips:
            continue
        since_ns, net_usd = trips[owner]
        if held_at_ns.get(posting["payment_id"], since_ns) >= since_ns:
            net_usd += posting["realised_usd"] + posting["funding_usd"] - posting["fee_usd"]
        if posting["round_trip_usd"] is not None:
            is_known = None not in (posting["price"], posting["lot_price"])
            posting["round_trip_usd"] = net_usd if is_known else ZERO
            since_ns, net_usd = posting["at_ns"], ZERO
        trips[owner] = since_ns, net_usd


def _open_trip(tx: Tx, posting: dict[str, Any], until_ns: int) -> tuple[int, Decimal]:
    """When its owner's last round trip in its market ended, and the net of the stored postings since.

    A trip goes on through a symbol change or a merger.
    """
    its = {name: posting[name] for name in ("instrument_id", "generation", "owner")} | {"until_ns": until_ns}
    at_ns, last_id = next(iter(tx.values(_LAST_END, **its)), (0, 0))
    [(net_usd,)] = tx.values(_NET_SINCE, **its, at_ns=at_ns, id=last_id)
    carried_usd = (
        _open_trip(tx, posting | {"instrument_id": each.instrument_id}, each.at_ns)[1]
        for each in conversions(tx, posting["instrument_id"], posting["generation"])
        if each.instrument_id != posting["instrument_id"] and at_ns < each.at_ns < until_ns
    )
    return at_ns, sum(carried_usd, net_usd or ZERO)
