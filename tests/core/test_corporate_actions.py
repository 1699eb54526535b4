from decimal import Decimal as D

import pytest

from signoff_server.core.corporate_actions import convert, is_jump, is_nearer, is_same_stake
from signoff_server.core.lots import Lot
from signoff_shared.money import MICRO


@pytest.mark.parametrize(
    ("held", "old", "new", "expected"),
    [
        ([("10", "200"), ("2.5", "180")], "12.5", "50", [("40", "50"), ("10", "45")]),
        # 1-for-3: the thirds add up to the venue's 1
        ([("1", "3")] * 3, "3", "1", [("0.333333333", "9"), ("0.333333334", "9"), ("0.333333333", "9")]),
        # The venue rounded two thirds down
        ([("1", "3"), ("1", "6")], "2", "0.666666666", [("0.333333333", "9"), ("0.333333333", "18")]),
        # 1-for-3, with cash for the third of a share: the 3 bear the cost of all 10
        ([("4", "3"), ("6", "1.5")], "10", "3", [("1.2", "10"), ("1.8", "5")]),
        # A fill of 5 is not booked yet
        ([("10", "200")], "15", "60", [("40", "50")]),
        ([("-10", "200")], "-10", "-15", [("-15", "133.333333")]),
        ([("7", None)], "7", "14", [("14", None)]),
        ([("0.000000001", "2"), ("10", "2")], "10.000000001", "1", [("1", "20")]),
    ],
)
def test_lots_are_converted(held, old, new, expected):
    lots = [
        Lot(n, n, f"agent{n}", "yes", D(count), price and D(price)) for n, (count, price) in enumerate(held)
    ]
    converted = convert(lots[::-1], D(old), D(new))
    assert [(lot.count, lot.price and lot.price.quantize(MICRO)) for lot in converted] == [
        (D(count), price and D(price)) for count, price in expected
    ]
    assert [(lot.opened_at_ns, lot.owner) for lot in converted] == [
        (lot.opened_at_ns, lot.owner) for lot in lots[-len(expected) :]
    ]


@pytest.mark.parametrize(("price", "expected"), [(160, True), (175, False), (229, False), (231, True)])
def test_a_jump_from_200(price, expected):
    assert is_jump(D(200), D(price)) is expected


@pytest.mark.parametrize(("price", "expected"), [(101, True), (99, False), (900, True), (1, False)])
def test_nearer_to_200_than_to_50(price, expected):
    assert is_nearer(D(price), D(200), D(50)) is expected
    assert is_nearer(D(price), D(50), D(200)) is not expected


@pytest.mark.parametrize(
    ("count", "cost", "expected"),
    [
        ("40", "2000", True),
        ("3", "1950", True),
        ("12", "2400", False),
        ("5", "1000", False),
        ("9.975", "2000", False),
    ],
)
def test_the_same_stake_as_10_shares_for_2000(count, cost, expected):
    assert is_same_stake(D(10), D(2000), D(count), D(cost)) is expected
