"""Long tickers in a narrow column."""

import pytest

from signoff_console.tui.draw.abridging import abridged
from signoff_console.tui.draw.grid import Column, grid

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
