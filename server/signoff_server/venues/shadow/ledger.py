"""The paper account's file, and its cash, positions and orders within one transaction. It reads no venue."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

from pydantic import TypeAdapter

from signoff_server.core.market import Market
from signoff_server.core.records import Fill
from signoff_server.venues.paper.blotter import Blotter
from signoff_server.venues.paper.file import PaperFile, refusing_if_unusable
from signoff_server.venues.paper.state import Account, State
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import ONE, ZERO
from signoff_shared.orders import Side

STARTING_CASH_USD = Decimal(10_000)


@dataclass
class Footprint:
    """The real market never sees the account's trades, so it goes on showing what they took."""

    used_bids: dict[Decimal, Decimal] = field(default_factory=dict)  # counts, by YES price
    used_asks: dict[Decimal, Decimal] = field(default_factory=dict)
    taped_to_ns: int = 0  # the market's trades up to here have been matched
    has_traded: bool = False


_FOOTPRINT = TypeAdapter(Footprint)


class ShadowFile(PaperFile):
    """With one more table: what the account has used of each real market."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.db.execute("CREATE TABLE IF NOT EXISTS footprints (market TEXT PRIMARY KEY, body BLOB NOT NULL)")

    def footprint(self, market_ref: str) -> Footprint:
        row = self.db.execute("SELECT body FROM footprints WHERE market = ?", (market_ref,)).fetchone()
        return _FOOTPRINT.validate_json(row[0]) if row else Footprint()

    def save_footprint(self, market_ref: str, footprint: Footprint) -> None:
        if footprint != self.footprint(market_ref):
            row = (market_ref, _FOOTPRINT.dump_json(footprint))
            self.db.execute("REPLACE INTO footprints VALUES (?, ?)", row)

    def forget_market(self, market_ref: str) -> None:
        self.db.execute("DELETE FROM footprints WHERE market = ?", (market_ref,))

    def markets_used(self) -> list[str]:
        return [market_ref for [market_ref] in self.db.execute("SELECT market FROM footprints")]


class Ledger(Blotter):
    noun, _ref_prefix = "paper account", "paper-"
    file: ShadowFile

    def __init__(self, file: ShadowFile, now_ns: int, *, nets_yes_against_no: bool) -> None:
        super().__init__(file, file.state() or State(now_ns, now_ns, Account(STARTING_CASH_USD, ZERO)))
        self.state.now_ns = max(now_ns, self.state.now_ns)
        self._nets = nets_yes_against_no

    def _book(self, market: Market, fill: Fill) -> None:
        """Where the real venue nets, a buy first closes what is held of the other side."""
        other: Side = "no" if fill.side == "yes" else "yes"
        held = self.account.lot(market.ref, other).count
        netted = min(fill.count, held) if self._nets and fill.action == "buy" else ZERO
        super()._book(market, replace(fill, count=fill.count - netted))
        if netted:
            self._trade(market, other, -netted, ONE - fill.price)
            alike = [order for order in self.orders_in(market.ref) if order.terms.side == other]
            self.cancel_uncovered([order for order in alike if order.terms.action == "sell"])

    def reset(self) -> None:
        self.start_afresh(Account(STARTING_CASH_USD, ZERO))
        for market_ref in self.file.markets_used():
            self.file.forget_market(market_ref)


class Storage:
    """Nothing awaits while a ledger is open, so each is one step, kept wholly or not at all."""

    def __init__(self, path: Path, clock: Clock, *, nets_yes_against_no: bool) -> None:
        self._clock, self._nets = clock, nets_yes_against_no
        with refusing_if_unusable(path, Ledger.noun):
            self._file = ShadowFile(path)
            self._file.state()

    @contextmanager
    def open(self, *, even_if_down: bool = False) -> Iterator[Ledger]:
        try:
            with self._file.db as db:  # it rolls back on an exception
                ledger = Ledger(self._file, self._clock(), nets_yes_against_no=self._nets)
                if not even_if_down:
                    ledger.refuse_if_down()
                seq_before = ledger.state.seq
                yield ledger
                if db.in_transaction or ledger.state.seq != seq_before:
                    self._file.commit(ledger.state)
        except sqlite3.Error as error:
            cause = f"The paper account cannot use its file: {error}."
            raise Refusal(Code.VENUE_UNAVAILABLE, cause) from error

    def close(self) -> None:
        self._file.db.close()
