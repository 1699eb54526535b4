"""Add an account's table to the end of config.toml. Every byte that was there stays."""

import json
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from signoff_server.onboarding.questions import Value
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.files import sync


def append_account(path: Path, name: str, table: Mapping[str, Value]) -> str:
    """Returns the table's text. The file is written in place, so its owner, mode and any link to it stay."""
    header = f"[accounts.{json.dumps(name) if '.' in name else name}]"
    # A string, whole number, boolean or list is spelt in TOML as it is in JSON.
    lines = [header, *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())]
    with path.open("r+b", buffering=0) as file:
        before = file.read()
        newline = "\r\n" if b"\r\n" in before else "\n"
        gap = newline if before.endswith(b"\n") else 2 * newline
        added = (gap + newline.join(lines) + newline).encode()
        if not _adds_only(before, added, name, table):
            raise Refusal(
                Code.BAD_SETUP,
                f"A table cannot be added to the end of {path} as it is now written. It is unchanged.",
                hint=f"Add this to it yourself, a line each: {'; '.join(lines)}",
            )
        try:
            while added:
                added = added[file.write(added) :]
            sync(file.fileno())
        except OSError:
            file.truncate(len(before))
            raise
    return "\n".join(lines)


def _adds_only(before: bytes, added: bytes, name: str, table: Mapping[str, Value]) -> bool:
    """It does not where `accounts` is an inline table, or the file was changed during the questions."""
    with suppress(ValueError):
        old, new = (tomllib.loads(each.decode("utf-8-sig")) for each in (before, before + added))
        return new == old | {"accounts": old.get("accounts", {}) | {name: table}}
    return False
