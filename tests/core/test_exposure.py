"""What can be sold, what counts as an exit, and how large a position could grow."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.core.exposure import Exposure, check_not_remainder
from signoff_server.core.intent import Intent
from signoff_server.core.records import Position
from signoff_shared.errors import Refusal
from tests.core.samples import FREE, PERP, exposure, num, nums, order, working

# Orders for 30 that have filled. The ledger has booked the one and not the other, and the venue may lag both.
SOLD = working("ann", "sell 0 yes 0.60", unseen_count=D(30))
SOLD_UNBOOKED = replace(SOLD, unbooked_count=D(30))
BOUGHT = working("ann", "buy 0 yes 0.60", unseen_count=D(30))
BOUGHT_UNBOOKED = replace(BOUGHT, unbooked_count=D(30))


@pytest.mark.parametrize(
    ("held", "free"),
    [
        (exposure(ann=60, bob=40), "100"),
        (exposure(ann=100, side="no"), "0"),
        (exposure(ann=100, at_venue=80), "80"),
        (exposure(ann=100, at_venue=120), "120"),
        (exposure(ann=100, at_venue=None), None),
        (exposure(FREE, working("bob", "sell 30 yes 0.60"), ann=100), "70"),
        (exposure(FREE, working(None, "sell 130 yes 0.60"), ann=100), "0"),
        (exposure(FREE, working("ann", "buy 30 yes 0.60"), working("ann", "sell 9 no 0.60"), ann=100), "100"),
        (exposure(FREE, SOLD_UNBOOKED, ann=100), "70"),  # neither shows the sale
        (exposure(FREE, SOLD_UNBOOKED, ann=100, at_venue=70), "70"),
        (exposure(FREE, SOLD, ann=70, at_venue=100), "70"),
        (exposure(FREE, SOLD, ann=70), "70"),  # both show it, and it is not taken off twice
    ],
)
def test_what_is_free_to_sell(held, free):
    assert held.free_to_sell(order("sell 1 yes 0.50")) == num(free)


@pytest.mark.parametrize(
    ("held", "text", "reduce_only", "exits"),
    [
        (exposure(ann=100), "sell 40 yes 0.50", False, 40),
        (exposure(ann=30, bob=70), "sell 40 yes 0.50", False, 30),
        (exposure(ann=100), "sell 40 no 0.50", False, 0),
        (exposure(ann=100), "buy 40 no 0.50", False, 0),
        (exposure(FREE, working("al", "sell 75 yes 0.60"), ann=100), "sell 40 yes 0.50", False, 40),
        (
            exposure(FREE, working("ann", "sell 75 yes 0.60"), ann=100, side="no"),
            "sell 40 no 0.50",
            False,
            40,
        ),
        (exposure(FREE, working("ann", "sell 75 yes 0.60"), ann=100), "sell 40 yes 0.50", False, 25),
        (exposure(FREE, working("bob", "sell 75 yes 0.60"), ann=100), "sell 40 yes 0.50", False, 40),
        (exposure(FREE, SOLD_UNBOOKED, ann=50), "sell 40 yes 0.50", False, 20),
        (exposure(FREE, SOLD, ann=20), "sell 40 yes 0.50", False, 20),
        (exposure(PERP, ann=5), "sell 8 yes 50", True, 5),
        (exposure(PERP, ann=5), "sell 3 yes 50", False, 0),  # it could go short if the position went first
        (exposure(PERP, ann=5), "buy 3 yes 50", True, 0),
        (exposure(PERP, ann=-5), "buy 3 yes 50", True, 3),
        (exposure(PERP, working("ann", "buy 4 yes 40", True), ann=-5), "buy 3 yes 50", True, 1),
        (exposure(PERP, working("ann", "buy 4 yes 40"), ann=-5), "buy 3 yes 50", True, 3),
    ],
)
def test_how_much_is_anns_exit(held, text, reduce_only, exits):
    assert held.exit_count("ann", order(text, reduce_only=reduce_only)) == exits


@pytest.mark.parametrize(
    ("held", "action", "mark", "count", "value"),
    [
        (exposure(ann=100, cost="0.60"), "buy", "0.20", "100", "60"),
        (exposure(ann=100, cost="0.60"), "buy", "0.80", "100", "80"),
        (exposure(ann=100, cost="0.60"), "buy", None, "100", "100"),
        (exposure(ann=100, cost="0.60", side="no"), "buy", "0.50", "0", "0"),
        (exposure(FREE, working("bob", "buy 50 yes 0.40"), ann=100), "buy", "0.50", "150", "70"),
        (exposure(FREE, working("bob", "sell 50 yes 0.40"), ann=100), "buy", "0.50", "100", "50"),
        (exposure(FREE, BOUGHT_UNBOOKED, ann=100), "buy", "0.50", "130", "68"),
        (exposure(FREE, BOUGHT, ann=130, at_venue=100), "buy", "0.50", "130", "68"),
        (exposure(FREE, BOUGHT, ann=130), "buy", "0.50", "130", "65"),
        (exposure(FREE, BOUGHT, ann=130, at_venue=150), "buy", "0.50", "180", "93"),  # in doubt, it is added
        (exposure(PERP, ann=5, cost="90"), "buy", "50", "5", "500"),
        (exposure(PERP, ann=-5), "sell", "-50", "5", "500"),
        (exposure(PERP, working("ann", "buy 3 yes 60"), ann=5), "buy", "50", "8", "960"),
        (exposure(PERP, working("ann", "buy 3 yes 40"), ann=-5), "buy", "50", "3", "300"),
        (exposure(PERP, working("ann", "buy 3 yes 60", True), ann=5), "buy", "50", "5", "500"),
    ],
)
def test_the_largest_position(held, action, mark, count, value):
    assert held.worst_case(order(f"{action} 1 yes 0.50"), num(mark)) == nums(count, value)


@pytest.mark.parametrize(("side", "other"), [("yes", "no"), ("no", "yes")])
def test_the_other_side_does_not_count(side, other):
    positions = [Position("RAIN", side, D(10), D("0.20")), Position("RAIN", other, D(7), D("0.90"))]
    held = Exposure(FREE, positions, {("ann", side): D(10), ("ann", other): D(7)}, [])
    assert held.worst_case(order(f"buy 1 {side} 0.50"), D("0.10")) == nums("10", "2")
    assert held.in_ledger(side) == 10


def test_an_unread_position_has_no_worst_case():
    assert exposure(at_venue=None).worst_case(order("buy 1 yes 0.50"), D("0.50")) is None


SALE = Intent(1, "yes", "sell", D(5), D("0.50"))


def test_a_remainder_under_the_minimum_is_named():
    with pytest.raises(Refusal, match=r"holds 0\.5 YES, and this market's minimum is 1\."):
        check_not_remainder(SALE, FREE, [Position("RAIN", "yes", D("0.5"), None)])


@pytest.mark.parametrize(
    ("market", "ref", "side", "count"),
    [
        (FREE, "RAIN", "yes", "1"),
        (FREE, "RAIN", "yes", "2"),
        (FREE, "RAIN", "no", "0.5"),
        (FREE, "SNOW", "yes", "0.5"),
        (PERP, "POWER", "yes", "0.1"),
    ],
)
def test_what_is_no_remainder(market, ref, side, count):
    assert check_not_remainder(SALE, market, [Position(ref, side, D(count), None)]) is None
