"""The id that each order is sent under, from which a store that has forgotten the order can still know it.

It has 32 hex digits: 4 for the desk, 6 for the agent, 18 for the order, and 4 that check the ones before.
Nord keeps only the lowest 63 bits, in decimal, so those alone say which order it is and whose desk.
"""

import re
from collections.abc import Iterable
from decimal import Decimal

from pydantic import JsonValue

from signoff_server.core.records import VenueOrder
from signoff_shared.journal import canonical, sha256
from signoff_shared.money import CENT, ONE
from signoff_shared.orders import Terms, can_rest, on_side

_KEPT = 2**63
_CHECKS = 2**16


def unique_id(server_id: str, agent: str, what: JsonValue) -> str:
    """The same for the same `what`, which tells one of the agent's orders from all its others."""
    start = _digits(4, server_id) + _digits(6, server_id, agent) + _digits(18, server_id, agent, what)
    return start + _digits(4, server_id, int(start, 16) % (_KEPT // _CHECKS))


def number_in(identity: str | None) -> int | None:
    """What every venue keeps of a unique id. `None`: no version of Signoff made it."""
    if re.fullmatch("[0-9a-f]{32}", identity or ""):
        return int(identity or "", 16) % _KEPT
    return int(identity or "") if re.fullmatch("[0-9]{1,19}", identity or "") else None


def is_made_by(server_id: str, identity: str | None) -> bool:
    if identity is None or (number := number_in(identity)) is None:
        return False
    is_checked = number % _CHECKS == int(_digits(4, server_id, number // _CHECKS), 16)
    return is_checked and (len(identity) < 32 or identity.startswith(_digits(4, server_id)))


def agent_in(server_id: str, identity: str, agents: Iterable[str]) -> str | None:
    return next((agent for agent in agents if identity[4:10] == _digits(6, server_id, agent)), None)


def has_terms(
    order: VenueOrder, terms: Terms, *, least_count: Decimal, is_whole: bool, or_better: bool = False
) -> bool:
    """Whether an order with no telling id may be the one sent on these terms, for `least_count` or more.

    One that is not whole is known only by its fills. A venue may round a price, spell it on the other side,
    or size a buy in cash.
    """
    is_long = (order.action == "buy") == (order.side == "yes")
    worse_by = on_side(order.limit_price, order.side) - on_side(terms.limit_price, terms.side)
    worse_by *= 1 if is_long else -1
    is_exact = is_whole and can_rest(terms.tif) and not or_better
    # A market order's bound follows the book, so it is another each time that it is asked for.
    has_price = terms.order_type == "market" or (abs(worse_by) if is_exact else worse_by) < CENT
    has_count = (least_count - ONE if is_whole else 0) < order.count < terms.count + ONE
    return is_long == terms.is_long and has_price and has_count


def _digits(count: int, *parts: JsonValue) -> str:
    return sha256(canonical(list(parts)))[:count]
