"""Signoff's own integer ids for a venue's markets. An id, once given, never changes or moves."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from signoff_server.core.market import Market, Names
from signoff_server.core.records import MarketQuery
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.views import as_instrument_view
from signoff_server.store import ledger
from signoff_server.store.instruments import (
    instrument_named,
    instruments_by_ref,
    instruments_of,
    search_instruments,
)
from signoff_server.store.records import InstrumentRow
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasMargin, HasOutcomeTokens, HasStatement
from signoff_shared.api.views import InstrumentView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.money import ONE, ZERO

_READS_AT_A_TIME = 10  # more might wait on a rate limit past their time-out


@dataclass(frozen=True)
class Listing:
    instrument_id: int
    market: Market


async def listings(desk: Desk, account: Account, markets: list[Market]) -> list[Listing]:
    """Give each market its id, and store what is new about it."""

    def has_news(market: Market) -> bool:
        instrument_id = desk.instrument_ids.get((account.name, market.ref))
        if instrument_id is None or not desk.instrument_views[instrument_id].tick:  # a placeholder
            return True
        known = desk.instrument_names[instrument_id]
        return _event_of(known, market.event_ref, market.exclusive_set) != (
            known.event_ref,
            known.exclusive_set,
        )

    if new := {market.ref: _description(market) for market in markets if has_news(market)}:
        remember(desk, await desk.store.write(lambda tx: _add(tx, account, new)))
    return [Listing(desk.instrument_ids[account.name, market.ref], market) for market in markets]


async def ids_of(desk: Desk, account: Account, refs: Iterable[str]) -> dict[str, int]:
    """For markets that the account's own records name. The venue is asked only about those never seen.

    One that it cannot describe gets a placeholder, so that the rest of the account can still be read.
    One that an older release stored is read once more, for its event.
    """
    wanted = list(dict.fromkeys(refs))

    def known(ref: str) -> Names | None:
        return desk.instrument_names.get(desk.instrument_ids.get((account.name, ref), 0))

    def missing() -> list[str]:
        return [ref for ref in wanted if (names := known(ref)) is None or names.event_ref is None]

    if not_in_memory := missing():
        remember(desk, await desk.store.read(lambda tx: instruments_by_ref(tx, account.name, not_in_memory)))
        for start in range(0, len(unseen := missing()), _READS_AT_A_TIME):
            some = unseen[start : start + _READS_AT_A_TIME]
            answers = await asyncio.gather(*(or_refusal(account.market(ref)) for ref in some))
            new = {
                ref: _description(answer) if isinstance(answer, Market) else _placeholder(account, ref)
                for ref, answer in zip(some, answers, strict=True)
                if isinstance(answer, Market) or answer.code is not Code.VENUE_UNAVAILABLE or not known(ref)
            }
            remember(desk, await desk.store.write(partial(_add, account=account, new=new)))
    return {ref: desk.instrument_ids[account.name, ref] for ref in wanted}


def pin_outcomes(tx: Tx, account: Account) -> None:
    """Tell the venue's adapter which outcome each stored instrument calls YES."""
    if isinstance(account.venue, HasOutcomeTokens):
        rows = instruments_of(tx, account.name)
        account.venue.pin_outcomes({row.ref: row.aliases for row in rows if not row.is_placeholder})


def _description(market: Market) -> dict[str, Any]:
    return {
        "symbol": market.symbol,
        "title": market.title,
        "kind": market.kind,
        "unit": market.payoff.unit,
        "contract_size": market.contract_size,
        "tick": min(band.tick for band in market.prices),
        "simulated": market.simulated,
        "aliases": dict(market.aliases),
        "event_ref": market.event_ref,
        "exclusive_set": market.exclusive_set,
    }


def _event_of(
    known: Names | InstrumentRow, event_ref: str | None, exclusive_set: str | None
) -> tuple[str, str | None]:
    """The event and exclusive set to store. Not every reply of a venue names them, so none is forgotten."""
    exclusive_set = exclusive_set or known.exclusive_set
    known_event_ref = None if known.event_ref == known.ref else known.event_ref
    return event_ref or known_event_ref or exclusive_set or known.ref, exclusive_set


def _placeholder(account: Account, ref: str) -> dict[str, Any]:
    """On a venue with margin it may be no event, and so is given no bounds on its value."""
    return {
        "symbol": ref,
        "title": "A market that the venue does not describe",
        "kind": "future" if account.offers(HasMargin) or account.offers(HasStatement) else "event",
        "contract_size": ONE,
        "tick": ZERO,
        "simulated": account.capabilities.simulated,
    }


def _add(tx: Tx, account: Account, new: dict[str, dict[str, Any]]) -> list[InstrumentRow]:
    known = {row.ref: row for row in instruments_by_ref(tx, account.name, list(new))}
    nets = account.capabilities.nets_yes_against_no
    for ref, description in new.items():
        if ref not in known:
            row = InstrumentRow(account=account.name, ref=ref, nets_yes_against_no=nets, **description)
            known[ref] = tx.add(row)
        elif known[ref].is_placeholder and description["tick"]:
            known[ref].sqlmodel_update(description)
            ledger.rebuild_instrument(tx, known[ref].id)  # its contract size may be another
        row, said = known[ref], map(description.get, ("event_ref", "exclusive_set"))
        row.event_ref, row.exclusive_set = _event_of(row, *said)
    return list(known.values())


async def ref_of(desk: Desk, account: Account, instrument_id: int) -> str:
    if (account.name, instrument_id) not in desk.instrument_refs and 0 < instrument_id < 2**63:
        row = await desk.store.read(lambda tx: tx.find(InstrumentRow, instrument_id))
        remember(desk, [row] if row else [])
    if (account.name, instrument_id) not in desk.instrument_refs:
        raise Refusal(
            Code.NOT_FOUND,
            f"Account {account.name} has no such instrument.",
            hint="List the markets, and use an instrument_id from there.",
        )
    return desk.instrument_refs[account.name, instrument_id]


async def names_by(desk: Desk, account: Account, value: str, alias: str | None) -> Names | None:
    """Of a market seen before: by the venue's id, a key of `Market.aliases`, or "token" for either side's."""
    row = await desk.store.read(lambda tx: instrument_named(tx, account.name, value, alias))
    if row is None:
        return None
    remember(desk, [row])
    return desk.instrument_names[row.id]


async def seen_before(desk: Desk, account: Account, query: MarketQuery) -> list[InstrumentView]:
    """The newest that match, for when the venue cannot be asked."""
    words = (query.text or "").split()
    rows = await desk.store.read(lambda tx: search_instruments(tx, account.name, words, query.limit))
    return [as_instrument_view(row) for row in rows]


def remember(desk: Desk, rows: list[InstrumentRow]) -> None:
    for row in rows:
        desk.instrument_ids[row.account, row.ref] = row.id
        desk.instrument_refs[row.account, row.id] = row.ref
        desk.instrument_views[row.id] = as_instrument_view(row)
        desk.instrument_names[row.id] = Names(
            row.id, row.kind, row.ref, row.aliases, row.contract_size, row.event_ref, row.exclusive_set
        )
