"""Signoff's ids as the UUIDs that ParlayX gives. The check digits keep a mistyped one off another order."""

import re

from signoff_server.desk.queries.order_chains import Key
from signoff_shared.journal import sha256

_LEG, _OUTSIDE_ORDER, _FILL = 1, 2, 3


def _uuid(kind: int, number: int) -> str:
    check = sha256(f"{kind}:{number}")
    return f"{check[:8]}-{check[8:12]}-4{check[12:15]}-8{check[15:17]}{kind}-{number:012d}"


def order_id(key: Key) -> str:
    return _uuid(_OUTSIDE_ORDER if key.is_outside else _LEG, key.number)


def fill_id(number: int) -> str:
    return _uuid(_FILL, number)


def key_of(sent: str) -> Key | None:
    text = sent.strip().lower()
    if not (match := re.search(r"([0-9])-([0-9]{12})$", text)):
        return None
    key = Key(int(match[1]) == _OUTSIDE_ORDER, int(match[2]))
    return key if order_id(key) == text else None
