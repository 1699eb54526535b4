"""Which estimated fees a change is put down to."""

from decimal import Decimal as D

import pytest

from signoff_server.core.fee_estimates import BookedFee, explain_exactly, spread
from signoff_server.core.records import FeeEstimate


def fee(amount, as_taker, as_maker):
    return BookedFee(D(amount), FeeEstimate(D(as_taker), D(as_maker), least=D(0), most=D(as_taker)))


FEES = [fee(25, 25, 15), fee(50, 50, 30), fee(45, 75, 45)]


@pytest.mark.parametrize(
    ("change", "amounts"),
    [(-10, [15, 50, 45]), (-30, [15, 30, 45]), (30, [25, 50, 75]), (10, [25, 30, 75]), (-11, None)],
)
def test_makers_and_takers_that_explain_a_change_exactly(change, amounts):
    assert explain_exactly(FEES, D(change)) == amounts


def test_one_among_many_is_found():
    fees = [fee(100 + 2**power, 100 + 2**power, 100) for power in range(40)]

    assert explain_exactly(fees, D(-(2**39))) == [each.amount for each in fees[:-1]] + [100]


@pytest.mark.parametrize(
    ("fees", "change", "amounts"),
    [
        (FEES, -24, [20, 40, 36]),
        (FEES, -120, [0, 0, 0]),
        (FEES, -121, None),
        (FEES, 7, [25, 50, 52]),
        (FEES, 180, [50, 100, 150]),
        (FEES, 181, None),
        ([fee(20, 25, 15), fee(50, 50, 30)], -7, [20, 43]),
        ([fee(20, 25, 15), fee(50, 50, 30)], -63, [2, 5]),
    ],
)
def test_any_other_change_is_spread_within_what_the_fees_could_be(fees, change, amounts):
    assert spread(fees, D(change), D(1)) == amounts
