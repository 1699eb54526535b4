"""Add an account's table, or a line of one, to config.toml. Every byte that was there stays."""

import json
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from signoff_server.onboarding.questions import Value
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.files import rewrite, sync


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


def mark_sealed(path: Path, name: str) -> None:
    """Put `sealed = true` under the account's heading. Each place is tried by reading the result."""
    before = path.read_bytes()
    wanted = _parsed(before)
    wanted["accounts"][name]["sealed"] = True
    newline = b"\r\n" if b"\r\n" in before else b"\n"
    for line in re.finditer(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*(?:(\[.*\n)|sealed[ \t]*=.*\n?)", before):
        after = (
            before[: line.end() if line[1] else line.start()]
            + b"sealed = true"
            + newline
            + before[line.end() :]
        )
        with suppress(ValueError):
            if _parsed(after) == wanted:
                return rewrite(path, after)
    raise Refusal(
        Code.BAD_SETUP,
        f"The key is sealed, but a line cannot be added to {path} as it is now written.",
        hint=f"Set sealed = true for account {name} yourself.",
    )


def _parsed(content: bytes) -> dict[str, Any]:
    return tomllib.loads(content.decode("utf-8-sig"))


def _adds_only(before: bytes, added: bytes, name: str, table: Mapping[str, Value]) -> bool:
    """It does not where `accounts` is an inline table, or the file was changed during the questions."""
    with suppress(ValueError):
        old, new = _parsed(before), _parsed(before + added)
        return new == old | {"accounts": old.get("accounts", {}) | {name: table}}
    return False
