"""Everything that a command prints. Whatever passes through here is text, never markup or an escape code."""

import csv
import io
import json
import os
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import zip_longest

from pydantic_core import to_jsonable_python
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from signoff_shared.clock import local_time
from signoff_shared.money import plain
from signoff_shared.text import visible

EXIT_REFUSED = 1
EXIT_UNCONFIRMED = 3  # recorded, but the venue has not confirmed it

GOOD, BAD, WARNING, STRONG, QUIET = "green", "bold red", "bold yellow", "bold", "dim"

_UNWRAPPED = 100_000
_FORMULA_STARTS = tuple("=+-@＝＋－＠")  # noqa: RUF001

Cell = str | int | Decimal | None


def _console(aside: bool = False) -> Console:
    stream = sys.stderr if aside else sys.stdout
    is_read_by_eye = stream.isatty() or "COLUMNS" in os.environ
    return Console(file=stream, width=shutil.get_terminal_size().columns if is_read_by_eye else _UNWRAPPED)


def say(
    text: str = "", style: str = "", *, lead: str = "", hang: str | None = None, aside: bool = False
) -> None:
    """One paragraph, wrapped. `lead` starts its first line and `hang` the others; `aside` goes to stderr."""
    console = _console(aside)
    hang = " " * len(lead) if hang is None else hang
    lines = Text(visible(text)).wrap(console, max(console.width - max(len(lead), len(hang)), 10))
    for index, line in enumerate(lines):
        console.print(Text(f"{hang if index else lead}{line.plain}".rstrip(), style), soft_wrap=True)


def verbatim(text: str, *, aside: bool = False) -> None:
    """What is to be copied, and so must not be wrapped."""
    print("\n".join(map(visible, text.split("\n"))), file=sys.stderr if aside else sys.stdout, flush=True)


def heading(title: str) -> None:
    say()
    say(title, STRONG)


def facts(pairs: Mapping[str, str]) -> None:
    width = max(map(len, pairs))
    for label, value in pairs.items():
        say(value, lead=f"  {label:<{width}}  ", hang="    ")


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], notes: Sequence[str] = ()) -> None:
    """Columns, right-aligned where the header starts with ">". If they do not fit, a block for each row.

    A row's note follows its last column, or else has a line of its own.
    """
    labels = [header.removeprefix(">") for header in headers]
    body = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(labels, *body, strict=True)]
    spare = _console().width - sum(widths) - 2 * (len(widths) - 1)
    if notes and max(cell_len(visible(note)) for note in notes) + 2 <= spare:
        return table([*headers, ""], [[*row, note] for row, note in zip(body, notes, strict=True)])
    if spare < 0:
        for row, note in zip_longest(body, notes, fillvalue=""):
            say(f"{labels[0]} {row[0]}  {note}", STRONG, hang="  ")
            facts({label: cell for label, cell in zip(labels[1:], row[1:], strict=True) if cell})
        return None
    for row, note in zip_longest((labels, *body), ("", *notes), fillvalue=""):
        cells = []
        for header, cell, width in zip(headers, row, widths, strict=True):
            gap = " " * (width - cell_len(cell))
            cells.append(gap + cell if header.startswith(">") else cell + gap)
        say("  ".join(cells), QUIET if row is labels else "")
        if note:
            say(note, QUIET, lead=" " * (widths[0] + 4))
    return None


def print_json(value: object, *, indent: int | None = 2) -> None:
    """In ASCII, so that no control character in it reaches a terminal."""
    print(json.dumps(to_jsonable_python(value), indent=indent))


def print_csv(headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Amounts stay numbers, negative ones too. Text is quoted, and no spreadsheet takes it for a formula."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a dash that stood in for another could start a formula
        sys.stdout.reconfigure(errors="backslashreplace")
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(headers)
    writer.writerows([_inert(cell) for cell in row] for row in rows)


def _inert(cell: Cell) -> Cell:
    if isinstance(cell, str):
        text = visible(cell)
        return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
    return Decimal(plain(cell)) if isinstance(cell, Decimal) else cell


def moment(at_ns: int) -> str:
    return local_time(at_ns, "%Y-%m-%d %H:%M")
