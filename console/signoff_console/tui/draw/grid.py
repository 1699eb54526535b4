"""Rows in columns. When room is short, names are cut and minor columns go; figures are never cut."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Generic, TypeVar

from rich.text import Text

from signoff_console.tui.draw.abridging import about, abridged
from signoff_console.tui.draw.lines import Part, fit, line

Row = TypeVar("Row")

_GAP = line("  ")
_LEAST_WIDTH = 5  # of a name, when cutting it to `shrinks_to` was not enough
_LONGEST_NAME = 300
_LONGEST_COUNT = 11  # such as 0.000203515
_FRACTION = re.compile(r"(?<!\S)\d[\d,]{0,20}\.\d{1,9}(?= )")
_MOST_GROWTH = 24  # any more, and the eye loses the row


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    cell: Callable[[Row], Part]
    right: bool = False
    shrinks_to: int | None = None  # for names and other text that may be cut
    minor: int = 0  # above zero it may be left out, the highest first
    grows: bool = False


def grid(
    columns: Sequence[Column[Row]],
    rows: Sequence[Row],
    width: int,
    *,
    titled: bool = True,
    rounds: bool = False,
) -> list[Text]:
    """The titles, unless left out, and then a line for each row.

    If it `rounds`, a very long count is rounded, and marked so, before it crowds out another column.
    """
    most_chars = max(width, _LONGEST_NAME)
    cells = [
        [
            line((column.title * titled, "muted")),
            *(line(column.cell(row), most_chars=most_chars) for row in rows),
        ]
        for column in columns
    ]
    if rounds and _is_crowded(columns, _wanted(cells, width), width):
        cells = [[_rounded(cell) for cell in column] for column in cells]
    wanted = _wanted(cells, width)
    widths = _widths(columns, wanted, width)
    for index, size in widths.items():
        if columns[index].shrinks_to and any(cell.cell_len > size for cell in cells[index]):
            cells[index][1:] = _told_apart(cells[index][1:], size)
    return [
        _joined([fit(cells[index][y], size, right=columns[index].right) for index, size in widths.items()])
        for y in range(not titled, len(rows) + 1)
    ]


def _wanted(cells: list[list[Text]], width: int) -> list[int]:
    return [min(max(cell.cell_len for cell in column), width) for column in cells]


def _is_crowded(columns: Sequence[Column[Row]], wanted: list[int], width: int) -> bool:
    pairs = zip(columns, wanted, strict=True)
    needed = [min(size, column.shrinks_to or size) for column, size in pairs if size and not column.minor]
    return sum(needed) + _GAP.cell_len * (len(needed) - 1) > width


def _rounded(cell: Text) -> Text:
    if not (count := _FRACTION.search(cell.plain)) or len(count[0]) <= _LONGEST_COUNT:
        return cell
    short = about(Decimal(count[0].replace(",", "")), _LONGEST_COUNT)
    return line(cell[: count.start()], short, cell[count.end() :])


def _told_apart(cells: list[Text], width: int) -> list[Text]:
    """A name, which is one word, is cut in its middle. Other text is left to be cut at its end."""
    short = abridged((cell.plain for cell in cells if " " not in cell.plain), width)
    return [
        cell
        if short.get(cell.plain, cell.plain) == cell.plain
        else line((short[cell.plain], str(cell.spans[0].style)) if cell.spans else short[cell.plain])
        for cell in cells
    ]


def _joined(cells: list[Text]) -> Text:
    return line(*[part for cell in cells for part in (_GAP, cell)][1:])


def _widths(columns: Sequence[Column[Row]], wanted: list[int], width: int) -> dict[int, int]:
    widths = {i: min(size, columns[i].shrinks_to or size) for i, size in enumerate(wanted) if size}

    def spare() -> int:
        return width - sum(widths.values()) - _GAP.cell_len * (len(widths) - 1)

    for index in sorted(widths, key=lambda index: -columns[index].minor):
        if spare() < 0 and columns[index].minor:
            del widths[index]
    for index in reversed(widths):
        if columns[index].shrinks_to and spare() < 0:
            widths[index] = max(widths[index] + spare(), min(widths[index], _LEAST_WIDTH))
    for index in sorted(widths, key=lambda index: wanted[index]):
        widths[index] = min(wanted[index], widths[index] + max(spare(), 0))
    for index in widths:
        if columns[index].grows:
            widths[index] += min(max(spare(), 0), _MOST_GROWTH)
    return widths
