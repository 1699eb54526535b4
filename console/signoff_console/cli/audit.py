"""`signoff audit`: take the journal out, and check it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer
from pydantic import ValidationError

from signoff_console.cli.arguments import AsJson
from signoff_console.cli.connection import as_operator
from signoff_console.cli.output import (
    BAD,
    EXIT_REFUSED,
    GOOD,
    QUIET,
    Cell,
    print_csv,
    print_json,
    say,
    verbatim,
)
from signoff_shared.audit import Verdict, verify
from signoff_shared.clock import utc
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.home import Home
from signoff_shared.journal import Entry, Head, canonical
from signoff_shared.text import counted

app = typer.Typer(help="Export the journal, and prove that it is whole.", no_args_is_help=True)

_PAGE_ENTRIES = 500
_COLUMNS = ["seq", "at", "kind", "actor", "summary", "request_id", "agent", "account", "data", "hash"]


def _head(typed: str) -> Head:
    if match := re.fullmatch(r"\s*(\d{1,15})\s*[: ]\s*([0-9a-f]{64})\s*", typed.lower()):
        return Head(seq=int(match[1]), hash=match[2])
    raise typer.BadParameter("a head is SEQ:HASH, as an earlier `signoff audit verify` printed it.")


@app.command()
def export(
    form: Annotated[
        Literal["jsonl", "csv"],
        typer.Option(
            "--format", case_sensitive=False, help="Only jsonl can be verified; csv is for reading."
        ),
    ] = "jsonl",
) -> None:
    """Write the whole journal to standard output."""
    home = Home.find()
    if _has_store(home):
        from signoff_server import entry as server

        entries = server.journal_entries(home)
    else:
        entries = _served_entries()
    if form == "csv":
        print_csv(_COLUMNS, map(_csv_row, entries))
    else:
        for entry in entries:
            print_json(entry, indent=None)


@app.command("verify")
def verify_journal(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="An export. Without one, the store is checked.")
    ] = None,
    head: Annotated[
        Head | None,
        typer.Option(parser=_head, metavar="SEQ:HASH", help="A head noted earlier, to detect truncation."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check the journal. That is its hash chain, every signature, and a decision for each order sent."""
    home = Home.find()
    if file:
        source, verdict = str(file), verify(_exported_entries(file), head)
    elif _has_store(home):
        from signoff_server import entry as server

        source, verdict = f"the store of {home.path}", server.verify_store(home, head)
    else:
        source, verdict = f"the journal at {home.server_url()}", verify(_served_entries(), head)
    if as_json:
        print_json(verdict)
    else:
        _show_verdict(source, verdict, head)
    if not verdict.ok:
        raise typer.Exit(EXIT_REFUSED)


def _show_verdict(source: str, verdict: Verdict, expected: Head | None) -> None:
    if not verdict.ok:
        where = "" if verdict.bad_seq is None else f" at entry {verdict.bad_seq}"
        say(f"FAILED{where}: {verdict.problem}", BAD)
        say(f"Do not rely on {source} from there on. Halt, and compare it with an earlier export.")
        return
    say(f"Verified {source}.", GOOD)
    say(
        f"Entries: {verdict.entries:,}. Signatures: {verdict.signatures:,}. "
        f"{counted(verdict.orders_sent, 'order')} sent, none without its decision."
    )
    if verdict.head:
        say("Head:")
        verbatim(f"{verdict.head.seq}:{verdict.head.hash}")
    if expected is None:
        say(
            "Keep it elsewhere and pass it as --head next time: only that shows entries cut off the end.",
            QUIET,
        )


def _has_store(home: Home) -> bool:
    """Whether the journal in question is on this machine, where it can be read with no server."""
    from signoff_server import entry as server

    return not os.environ.get("SIGNOFF_URL", "").strip() and server.is_set_up(home)


def _served_entries() -> Iterator[Entry]:
    with as_operator() as connection:
        after, has_more = 0, True
        while has_more:
            page = connection.wait(
                connection.api.journal(after=after, oldest_first=True, limit=_PAGE_ENTRIES)
            )
            yield from page.entries
            after, has_more = page.entries[-1].seq if page.entries else after, page.has_more


def _exported_entries(path: Path) -> Iterator[Entry]:
    hint = "Verify what `signoff audit export` wrote: JSON Lines, in UTF-8. A CSV cannot be verified."
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if not line.strip():
                    continue
                try:
                    yield Entry.model_validate_json(line)
                except ValidationError:
                    cause = f"Line {number} of {path} is not a journal entry."
                    raise Refusal(Code.JOURNAL_MISMATCH, cause, hint=hint, line=number) from None
    except UnicodeError:
        raise Refusal(Code.INVALID_ARGUMENT, f"{path} is not UTF-8 text.", hint=hint) from None


def _csv_row(entry: Entry) -> list[Cell]:
    fields = entry.model_dump() | {"at": utc(entry.at_ns).isoformat(), "data": canonical(entry.data)}
    return [fields[column] for column in _COLUMNS]
