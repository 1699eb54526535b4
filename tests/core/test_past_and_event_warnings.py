"""Warnings from what an agent has done in a market, and from what it has in the rest of the event."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.core.events import Stake
from signoff_server.core.history_warnings import PastTrade
from signoff_server.core.warnings import Setting, find_warnings
from signoff_shared.clock import MINUTE_NS
from tests.core.samples import EVENT, FREE, NOW, PERP, PERP_BOOK, book, candidate, exposure, num, working

TAKES = candidate("buy 100 yes 0.51")  # the book is 0.49 / 0.51


def said(*legs, usual=None, **past):
    setting = Setting(NOW, "ann", [], num(usual), **past)
    return {warning.name: warning.text for warning in find_warnings([(leg, setting) for leg in legs], [])}


def trades(text, minutes_apart=10):
    """From "in 0.50, out 0.45 -5", oldest first: the YES price, and what was realised. Each fee is $1.

    "in-" and "out-" are of a position in NO, or a short.
    """
    parts = [each.split() for each in text.split(", ")]
    return [
        PastTrade(
            order_id=place,
            at_ns=NOW - (len(parts) - place) * minutes_apart * MINUTE_NS,
            is_exit=kind.startswith("out"),
            is_long=not kind.endswith("-"),
            price=D(price),
            volume_usd=100 * D(price),
            realised_usd=D(*realised),
            fee_usd=D(1),
        )
        for place, (kind, price, *realised) in enumerate(parts)
    ]


@pytest.mark.parametrize(
    ("leg", "past", "name"),
    [
        # After a loss, back in at a worse price than it left at.
        (TAKES, "in 0.55, out 0.50 -5", "rebuy_after_loss"),
        (TAKES, "in 0.55, out 0.51 -4", None),
        (TAKES, "in 0.40, out 0.50 10", None),
        (TAKES, "in 0.50, out 0.50 0", None),
        (TAKES, "in 0.55, out 0.75 10, out 0.50 -2", None),  # the trip as a whole made money
        (TAKES, "in 0.30, out 0.60 30, in 0.55, out 0.50 -5", "rebuy_after_loss"),
        (TAKES, "in- 0.45, out- 0.50 -5", None),  # it has changed its mind
        (candidate("buy 100 yes 0.45"), "in 0.55, out 0.50 -5", None),
        (candidate("buy 100 no 0.51"), "in- 0.45, out- 0.50 -5", "rebuy_after_loss"),
        (candidate("buy 100 no 0.51"), "in- 0.40, out- 0.45 -5", None),
        # Two round trips that lost money in all, with their $4 of fees.
        (TAKES, "in 0.50, out 0.52 2, in- 0.52, out- 0.51 1", "churn"),
        (TAKES, "in 0.50, out 0.52 2, in 0.50, out 0.52 2", None),
        (TAKES, "in 0.50, out 0.52 2, in 0.50, out 0.52 2, in 0.50", None),  # an open trade's fee is left out
        (TAKES, "in 0.60, out 0.55 -2, out 0.52 -4", None),  # one trip, sold in two parts
        # Down 5 cents from the first of several entries, or 15 from the only one.
        (TAKES, "in 0.56, in 0.53", "averaging_down"),
        (TAKES, "in 0.55, in 0.53", None),
        (TAKES, "in 0.60, in 0.50", None),  # the price has turned
        (TAKES, "in 0.66", "averaging_down"),
        (TAKES, "in 0.65", None),
        (TAKES, "in 0.70, out 0.75 5, in 0.52", None),
        (TAKES, "in 0.40, in 0.45", None),
        (candidate("buy 100 yes 0.40"), "in 0.52, in 0.51", None),  # a low bid, and no fall
        (candidate("buy 100 no 0.51"), "in- 0.44, in- 0.47", "averaging_down"),
        (candidate("buy 9 yes 0.08", quoted=book("9@0.07 | 9@0.08")), "in 0.10, in 0.09", "averaging_down"),
        (candidate("buy 9 yes 0.09", quoted=book("9@0.08 | 9@0.09")), "in 0.10, in 0.09", None),
        (candidate("sell 1 yes 49.90", exposure(PERP), PERP_BOOK), "in- 47, in- 48", "averaging_down"),
        (candidate("sell 1 yes 49.90", exposure(PERP), PERP_BOOK), "in- 48, in- 49", None),
        # A fifth entry in an hour.
        (TAKES, "in 0.51, in 0.51, in 0.51, in 0.51", "repeated_entries"),
        (TAKES, "in 0.51, in 0.51, in 0.51", None),
        # An exit is never a bad habit, nor is a buy that only offsets.
        (candidate("sell 9 yes 0.49", exposure(ann=9)), "in 0.5, out 0.5 0, in 0.5, out 0.5 0, in 0.7", None),
        (candidate("buy 9 no 0.51", exposure(ann=9)), "in 0.5, out 0.5 0, in 0.5, out 0.5 0, in 0.7", None),
    ],
)
def test_a_bad_habit(leg, past, name):
    assert list(said(leg, trades=trades(past))) == ([name] if name else [])


@pytest.mark.parametrize(
    ("past", "text", "forgotten_at"),
    [
        ("in 0.55, out 0.50 -5", "Sold at $0.50 for a loss of $7.00 10 min ago, and buys back at $0.51", 361),
        (
            "in 0.51, out 0.49 -2, in 0.51, out 0.49 -2",
            "In and out 2 times in 40 min, losing $8.00 with fees of $4.00",
            361,
        ),
        (
            "in 0.5, in 0.5, in 0.5, in 0.5",
            "Adds again, after 4 entries for $200.00 in 40 min with no exit",
            16,
        ),
        ("in 0.62, in 0.58, in 0.54", "Adds to a loser at $0.51, after 3 entries from $0.62 to $0.54", None),
        ("in 0.70", "Adds to a loser at $0.51, after an entry at $0.70", None),
    ],
)
def test_its_figures_and_how_long_it_is_remembered(past, text, forgotten_at):
    assert list(said(TAKES, trades=trades(past)).values()) == [text]
    assert bool(said(TAKES, trades=trades(past, forgotten_at or 10**5))) is (forgotten_at is None)


GAME = replace(FREE, event_ref="game", exclusive_set="winner")


def stake(instrument_id, text, status="held", exclusive_set="winner", nets=False):
    count, side, price = text.split()
    return Stake(status, "ann", instrument_id, "?", exclusive_set, nets, side, D(count), D(price))


@pytest.mark.parametrize(
    ("market", "side", "stakes", "cost"),
    [
        (GAME, "yes", [stake(2, "100 yes 0.49")], "2 outcomes for $1.00"),
        (GAME, "yes", [stake(2, "100 yes 0.48")], None),
        (
            GAME,
            "yes",
            [stake(2, "5 yes 0.30", "resting"), stake(3, "9 yes 0.22", "waiting")],
            "3 outcomes for $1.03",
        ),
        (GAME, "yes", [stake(2, "30 yes 0.60"), stake(2, "10 yes 0.20")], "2 outcomes for $1.01"),
        (GAME, "yes", [stake(2, "10 yes 0.60"), stake(2, "30 yes 0.20")], None),
        (replace(GAME, fees=EVENT.fees), "yes", [stake(2, "100 yes 0.48")], "2 outcomes for $1.008"),
        (GAME, "yes", [stake(1, "100 yes 0.60")], None),
        (GAME, "yes", [stake(2, "100 no 0.60")], None),
        (GAME, "no", [stake(2, "100 yes 0.60")], None),
        (GAME, "yes", [stake(2, "100 yes 0.60", exclusive_set="total")], None),
        (FREE, "yes", [stake(2, "100 yes 0.60", exclusive_set=None)], None),
        (FREE, "no", [stake(1, "100 yes 0.60")], "2 outcomes for $1.11"),
        (FREE, "no", [stake(1, "100 yes 0.60", nets=True)], None),
    ],
)
def test_every_outcome(market, side, stakes, cost):
    warnings = said(candidate(f"buy 100 {side} 0.51", exposure(market)), stakes=stakes)
    assert warnings == ({"every_outcome": f"Buys {cost} a set, and only one can pay $1"} if cost else {})


@pytest.mark.parametrize(
    ("others", "usual", "text"),
    [
        ([50, 50], "37.75", None),  # $151 is just four times that
        ([50, 50], "30", "$151.00 in all on 3 markets of one event, 5 times the usual $30.00"),
        ([150], "30", None),
        ([50, 50], None, None),
        ([50, 50, 50, 50], None, "$251.00 in all on 5 markets of one event"),
    ],
)
def test_a_pile(others, usual, text):
    stakes = [stake(2 + place, f"{2 * usd} no 0.50") for place, usd in enumerate(others)]
    assert said(TAKES, usual=usual, stakes=stakes) == ({"event_pile": f"Puts {text}"} if text else {})


def test_a_pile_counts_the_agents_own_orders_here():
    stakes = [stake(2, "20 no 0.50"), stake(3, "20 no 0.50")]
    for owner, names in (("ann", ["event_pile"]), ("bob", [])):
        leg = candidate("buy 100 yes 0.51", exposure(FREE, working(owner, "buy 200 yes 0.40")))
        assert list(said(leg, usual="30", stakes=stakes)) == names


def test_quotes_on_both_sides_of_a_market_count_once_in_a_pile():
    quotes = [stake(place, f"100 {side} 0.20", "resting") for place in (2, 3) for side in ("yes", "no")]
    leg = candidate("buy 100 yes 0.49", exposure(FREE, working("ann", "buy 100 no 0.48")))
    assert said(leg, usual="23", stakes=quotes) == {}
    assert said(leg, usual="22", stakes=quotes)["event_pile"].startswith("Puts $89.00 in all on 3 markets")


def test_the_orders_of_a_batch_count_against_each_other():
    first = candidate("buy 100 yes 0.51", exposure(GAME))
    for market, names in ((replace(GAME, ref="SUN"), ["every_outcome"]), (replace(FREE, ref="SUN"), [])):
        assert list(said(first, candidate("buy 100 yes 0.51", exposure(market), instrument_id=2))) == names
