"""Whose each live order is, kept apart from the store, so that a halt can tell when the store cannot."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from signoff_server.store.resting import Owner
from signoff_shared.files import sync

log = logging.getLogger(__name__)


class OrderOwners:
    """Each order is under its ref or, until it has one, under the identity that it was sent with.

    The file has a line for each. It is written in place, which a full disk allows while it does not grow.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._was_written = path, True
        self._owners: dict[str, dict[str, Owner]] = defaultdict(dict)
        self._noted: dict[str, dict[str, Owner]] = defaultdict(dict)  # since the store was last read
        with suppress(OSError):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a power cut tore it
                    account, key, agent, *flags = json.loads(line)
                    self._owners[account][key] = Owner(agent, *map(bool, flags))

    def owner(self, account: str, ref: str, identity: str | None) -> Owner | None:
        owners = self._owners[account]
        return owners.get(ref) or owners.get(identity or "")

    def has_cancels(self, account: str) -> bool:
        return any(owner.is_to_cancel for owner in self._owners[account].values())

    def note_send(self, account: str, identity: str, owner: Owner) -> None:
        self._owners[account][identity] = self._noted[account][identity] = owner
        with self._writing(), open(self._path, "ab", opener=_in_place) as file:
            file.write(_line(account, identity, owner))

    def note_cancels(self, account: str, owners: Mapping[str, Owner]) -> None:
        """Keep cancels that the store could not record."""
        marked = {key: owner._replace(is_to_cancel=True) for key, owner in owners.items()}
        self._noted[account] |= marked
        self._keep(account, self._owners[account] | marked, is_synced=True)

    def follow(self, account: str, stored: Mapping[str, Owner]) -> None:
        """Take the store's word. What was noted lately may be newer than that, and is kept once more."""
        noted = self._noted.pop(account, {})
        newer = {key: owner for key, owner in noted.items() if owner.is_to_cancel or key not in stored}
        self._keep(account, {**stored, **newer}, is_synced=False)

    def _keep(self, account: str, owners: dict[str, Owner], *, is_synced: bool) -> None:
        if owners == self._owners[account]:
            return
        self._owners[account] = owners
        lines = [_line(name, *entry) for name, each in self._owners.items() for entry in each.items()]
        with self._writing(), open(self._path, "wb", opener=_in_place) as file:
            file.write(b"".join(lines))
            file.truncate()
            if is_synced:
                sync(file.fileno())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A file that cannot be written must stop neither an order nor a cancel. Memory has it all."""
        try:
            yield
        except OSError as error:
            if self._was_written:
                log.error("cannot write %s: %s", self._path, error.strerror)
            self._was_written = False
        else:
            self._was_written = True


def _in_place(path: str, flags: int) -> int:
    return os.open(path, flags & ~os.O_TRUNC, 0o600)


def _line(account: str, key: str, owner: Owner) -> bytes:
    """A flag is one digit, so that marking an order to be canceled needs no more room."""
    return json.dumps([account, key, owner.agent, *map(int, owner[1:])]).encode() + b"\n"
