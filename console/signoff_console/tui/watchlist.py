"""The markets that the operator watches, kept in a small file beside console.toml."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from signoff_shared.api.markets import MOST_AT_ONCE
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.files import write_private

_BY_SERVER = TypeAdapter(dict[str, list[int]])  # an instrument's id means something only on its own server
MOST_WATCHED = MOST_AT_ONCE // 2


class Watchlist:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._ids = self._read()

    def ids(self, server_id: str) -> list[int]:
        return self._ids.get(server_id, [])

    def toggle(self, server_id: str, instrument_id: int) -> None:
        """The file is read again first, since another console may have changed it."""
        was_watched, latest = instrument_id in self.ids(server_id), self._read()
        others = [each for each in latest.get(server_id, []) if each != instrument_id]
        if not was_watched and len(others) >= MOST_WATCHED:
            cause = f"The watchlist holds {MOST_WATCHED} markets."
            raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Take one off it first.")
        self._save(latest | {server_id: others if was_watched else [*others, instrument_id]})

    def follow(self, server_id: str, instrument_id: int, became_id: int) -> None:
        """Watch a market under its new symbol."""
        latest = self._read()
        ids = (became_id if each == instrument_id else each for each in latest.get(server_id, []))
        self._save(latest | {server_id: list(dict.fromkeys(ids))})

    def _save(self, latest: dict[str, list[int]]) -> None:
        try:
            write_private(self._path, _BY_SERVER.dump_json(latest))
        except OSError as error:
            cause = f"The watchlist cannot be saved in {self._path}: {error.strerror}."
            raise Refusal(Code.BAD_SETUP, cause, hint="It is as it was.") from None
        self._ids = latest

    def _read(self) -> dict[str, list[int]]:
        try:
            return _BY_SERVER.validate_json(self._path.read_bytes())
        except (OSError, ValidationError):
            return {}
