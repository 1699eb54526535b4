"""Opens the paper account's ledger, one transaction at a time."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from signoff_server.venues.paper.file import refusing_if_unusable
from signoff_server.venues.shadow.file import ShadowFile
from signoff_server.venues.shadow.ledger import Ledger
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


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
