"""Which lots a trade closes, and whose the gain is. Every figure was worked out by hand."""

from collections import defaultdict
from decimal import Decimal as D

import pytest

from signoff_server.core.lots import Lot, Trade, post, reopen, share_out, share_payment


def replay(*trades, nets=False, size=1):
    """A trade is (trader, side, count, price), and then a fee and a kind if it has them."""
    lots, totals = [], defaultdict(lambda: [0, 0, 0])
    for number, (trader, side, count, price, *more) in enumerate(trades, 1):
        fee, kind = (*more, *("0", "trade")[len(more) :])
        trade = Trade(number, number, trader, side, D(count), price and D(price), D(fee), kind)
        lots, postings = post(lots, trade, nets=nets, contract_size=D(size))
        for each in postings:
            amounts = (each.realised_usd, each.fee_usd, each.cash_usd)
            totals[each.lot.owner] = [a + b for a, b in zip(totals[each.lot.owner], amounts, strict=True)]
    return [(lot.owner, lot.side, lot.count, lot.price) for lot in sorted(lots)], totals


# The trades, the venue, the lots left, and each owner's realised gain, fees and cash.
CASES = {
    "the oldest lot goes first": (
        [("a", "yes", 100, "0.60"), ("a", "yes", 100, "0.70"), ("a", "yes", -150, "0.80")],
        {},
        [("a", "yes", 50, "0.70")],
        {"a": ("25", "0", "-10")},
    ),
    "a seller's own go before older ones of others": (
        [("a", "yes", 10, "0.50"), (None, "yes", 10, "0.60"),
         ("b", "yes", 10, "0.70"), ("b", "yes", -25, "0.80", "5")],
        {},
        [(None, "yes", 5, "0.60")],
        {"a": ("3", "2", "1"), None: ("1", "1", "-3"), "b": ("1", "2", "-1")},
    ),
    "an outside sale closes its own and then the agent's": (
        [("a", "no", 100, "0.40"), (None, "no", 20, "0.30"), (None, "no", -70, "0.35", "0.7")],
        {},
        [("a", "no", 50, "0.40")],
        {"a": ("-2.5", "0.5", "-23"), None: ("1", "0.2", "0.8")},
    ),
    "buying NO closes YES where the venue nets, and the rest opens NO": (
        [("a", "yes", 100, "0.63"), ("a", "no", 130, "0.20")],
        {"nets": True},
        [("a", "no", 30, "0.20")],
        {"a": ("17", "0", "11")},
    ),
    "and both are held where it does not": (
        [("a", "yes", 100, "0.63"), ("a", "no", 130, "0.20")],
        {},
        [("a", "yes", 100, "0.63"), ("a", "no", 130, "0.20")],
        {"a": ("0", "0", "-89")},
    ),
    "selling more YES than is held opens NO where the venue nets": (
        [("a", "yes", 10, "0.50"), (None, "yes", -30, "0.60")],
        {"nets": True},
        [(None, "no", 20, "0.40")],
        {"a": ("1", "0", "1"), None: ("0", "0", "-8")},
    ),
    "a settlement closes both sides, whatever its count": (
        [("a", "yes", 10, "0.60"), ("b", "no", 20, "0.30"), (None, "yes", -1, "0.25", "0", "settlement")],
        {},
        [],
        {"a": ("-3.5", "0", "-3.5"), "b": ("9", "0", "9")},
    ),
    "a liquidation has no seller, so outside's newer lot is not first": (
        [("a", "yes", 2, "40"), (None, "yes", 2, "50"), (None, "yes", -3, "30", "3", "forced")],
        {"size": 5},
        [(None, "yes", 1, "50")],
        {"a": ("-100", "2", "-102"), None: ("-100", "1", "-351")},
    ),
    "a short gains when the price falls, below zero too, and a rebate is a negative fee": (
        [("a", "yes", -4, "10", "-0.2"), ("a", "yes", 6, "-2")],
        {},
        [("a", "yes", 2, "-2")],
        {"a": ("48", "-0.2", "52.2")},
    ),
    "contracts that came or left unexplained move no cash": (
        [(None, "yes", 5, "0.50", "0", "adjustment"), ("a", "yes", 10, "0.60"),
         (None, "yes", -8, "0.9", "0", "adjustment")],
        {},
        [("a", "yes", 7, "0.60")],
        {"a": ("0", "0", "-6"), None: ("0", "0", "0")},
    ),
    "a lot of unknown cost brings cash and no known gain": (
        [(None, "yes", 5, None, "0", "adjustment"), ("a", "yes", -5, "0.60")],
        {},
        [],
        {None: ("0", "0", "3")},
    ),
}  # fmt: skip


@pytest.mark.parametrize(("trades", "venue", "lots", "totals"), CASES.values(), ids=CASES)
def test_trades(trades, venue, lots, totals):
    assert replay(*trades, **venue) == (
        [(owner, side, count, D(price)) for owner, side, count, price in lots],
        {owner: [*map(D, amounts)] for owner, amounts in totals.items()},
    )


def lot(fill_id, owner, count):
    return Lot(fill_id, fill_id, owner, "yes", D(count), D(1))


def test_closed_parts_join_their_lots_again():
    assert sorted(reopen([lot(2, "a", 3)], [lot(1, "b", 5), lot(2, "a", 4)])) == [
        lot(1, "b", 5),
        lot(2, "a", 7),
    ]


def test_a_payment_is_shared_by_size_and_is_outsides_when_nobody_holds():
    assert share_payment([lot(1, "a", -10), lot(2, None, -30), lot(3, "a", -10)], D(-5)) == {
        "a": -2,
        None: -3,
    }
    assert share_payment([], D(7)) == {None: 7}


def test_shares_add_up_exactly():
    assert share_out(D(1), [D(1)] * 3) == [D("0.333333"), D("0.333333"), D("0.333334")]


def test_a_fee_in_the_coin_leaves_a_smaller_lot_and_the_cash_of_the_whole_count():
    buy = Trade(1, 1, "a", "yes", D("0.000204026"), D("73521.98"), D("0.037570"), fee_count=D("0.000000511"))

    [lot], [posting] = post([], buy, nets=False, contract_size=D(1))

    assert (lot.count, lot.price) == (D("0.000203515"), D("73521.98"))
    assert (posting.traded_count, posting.fee_usd, posting.cash_usd) == (
        buy.count,
        D("0.03757"),
        D("-15.000395"),
    )


def test_a_buy_that_all_goes_on_its_fee_leaves_no_lot_and_is_still_paid_for():
    buy = Trade(1, 1, "a", "yes", D("1e-9"), D(80_000), D("0.00008"), fee_count=D("1e-9"))

    lots, [posting] = post([], buy, nets=False, contract_size=D(1))

    assert (lots, posting.fee_usd, posting.cash_usd) == ([], D("0.00008"), D("-0.00008"))


def test_the_cash_of_a_sale_from_many_lots_is_rounded_once():
    lots, totals = replay(*[("a", "yes", 1, "0")] * 100, ("a", "yes", -100, "0.000012345"))

    assert (lots, totals["a"][2]) == ([], D("0.001234"))
