"""Questions about the markets that an account has seen."""

import re

from sqlalchemy import func, or_
from sqlmodel import col

from signoff_server.store.records import InstrumentRow
from signoff_server.store.tables import InstrumentTable
from signoff_server.store.tx import Tx


def instruments_of(tx: Tx, account: str) -> list[InstrumentRow]:
    return tx.all(InstrumentRow, col(InstrumentTable.account) == account)


def instruments_by_id(tx: Tx, ids: list[int]) -> list[InstrumentRow]:
    return tx.all(InstrumentRow, col(InstrumentTable.id).in_(ids))


def instruments_by_ref(tx: Tx, account: str, refs: list[str]) -> list[InstrumentRow]:
    return tx.all(InstrumentRow, col(InstrumentTable.account) == account, col(InstrumentTable.ref).in_(refs))


def instrument_named(tx: Tx, account: str, value: str, alias: str | None) -> InstrumentRow | None:
    """By the venue's id, by a key of `Market.aliases`, or by "token" for either side's."""
    if alias is None:
        return tx.first(
            InstrumentRow, col(InstrumentTable.account) == account, col(InstrumentTable.ref) == value
        )
    keys = ("yes_token", "no_token") if alias == "token" else (alias,)
    is_it = or_(*(col(InstrumentTable.aliases)[key].as_string() == value for key in keys))
    return tx.first(InstrumentRow, col(InstrumentTable.account) == account, is_it)


def instruments_with_symbol(tx: Tx, symbol: str) -> list[InstrumentRow]:
    """On any account, in any letter case."""
    return tx.all(InstrumentRow, func.lower(InstrumentTable.symbol) == func.lower(symbol))


def instruments_matching(tx: Tx, account: str, patterns: list[str], limit: int) -> list[InstrumentRow]:
    """The newest whose symbol matches one of the patterns of an allowlist."""
    likes = (re.sub(r"[%_/]", r"/\g<0>", pattern).replace("*", "%") for pattern in patterns)
    return tx.all(
        InstrumentRow,
        col(InstrumentTable.account) == account,
        or_(*(col(InstrumentTable.symbol).ilike(like, escape="/") for like in likes)),
        order_by=col(InstrumentTable.id).desc(),
        limit=limit,
    )


def search_instruments(tx: Tx, account: str, words: list[str], limit: int) -> list[InstrumentRow]:
    """The newest whose symbol or title has every word."""
    name = col(InstrumentTable.symbol) + " " + col(InstrumentTable.title)
    where = [name.icontains(word, autoescape=True) for word in words]
    return tx.all(
        InstrumentRow,
        col(InstrumentTable.account) == account,
        *where,
        order_by=col(InstrumentTable.id).desc(),
        limit=limit,
    )
