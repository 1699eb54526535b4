"""Long tickers and figures in a narrow column."""

from decimal import Decimal

import pytest

from signoff_console.tui.draw.abridging import about, abridged
from signoff_console.tui.draw.grid import Column, grid
from signoff_console.tui.draw.lines import fit, line

GAMES = [
    f"KXMLBGAME-26JUL{day}{hour}CHCPIT-{team}"
    for day in (24, 25)
    for hour in (1310, 1840)
    for team in ("CHC", "PIT")
]


def test_a_list_keeps_the_end_of_a_ticker_and_else_the_part_that_differs():
    def shown(*names):
        column = Column("", lambda name: (name, "muted"), shrinks_to=8)
        return [text.plain for text in grid([column], names, 16, titled=False)]

    assert shown(*GAMES[:2]) == ["KXMLBGA…CPIT-CHC", "KXMLBGA…CPIT-PIT"]
    assert shown(GAMES[0], GAMES[4], GAMES[0]) == ["…L241310…PIT-CHC", "…L251310…PIT-CHC", "…L241310…PIT-CHC"]
    assert shown("a sentence is cut at its end") == ["a sentence is c…"]


@pytest.mark.parametrize("width", range(5, 33, 3))
def test_no_two_names_ever_look_alike(width):
    names = [*GAMES, "FED", "KXMLBGAME", *(f"will-the-rate-be-above-{n}-percent-in-march" for n in range(30))]
    short = abridged(names, width)
    assert len(set(short.values())) == len(names)
    assert max(map(len, short.values())) <= width and short["FED"] == "FED"


@pytest.mark.parametrize(
    ("count", "width", "shown"),
    [
        ("0.000203515", 11, "0.000203515"),
        ("0.000203515", 9, "~0.000204"),
        ("1.999795974", 6, "~2"),
        ("81004455245", 6, "~81B"),
        ("999960.5", 6, "~1M"),
        ("750", 2, "750"),
    ],
)
def test_a_count_that_does_not_fit_is_rounded_and_marked(count, width, shown):
    assert about(Decimal(count), width) == shown


def test_a_line_is_never_cut_inside_a_figure():
    text = line("0.000203515 at -$73,520.26 now")
    cut = {fit(text, width).plain.rstrip(" …") for width in range(1, 30)}
    assert {word for each in cut for word in each.split()} == {"0.000203515", "a", "at", "-$73,520.26", "n"}


def test_a_list_rounds_a_very_long_count_only_when_it_would_crowd_out_a_column():
    columns = [Column("", lambda row: row[0]), Column("", lambda row: row[1])]
    rows = [("BUY 12,345,678.123456789 PEPE at $0.000012001", "resting")]
    assert [grid(columns, rows, width, titled=False, rounds=True)[0].plain for width in (54, 53)] == [
        "BUY 12,345,678.123456789 PEPE at $0.000012001  resting",
        "BUY ~12.35M PEPE at $0.000012001  resting",
    ]
