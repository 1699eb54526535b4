"""What an order is worth, what would fill, what it can win or lose, and the margin that it takes."""

from dataclasses import astuple, replace
from decimal import Decimal as D

import pytest

from signoff_server.core import valuation
from signoff_server.core.market import Fees
from signoff_server.core.records import MarginState, PositionMargin
from tests.core.samples import EVENT, PERP, PERP_BOOK, TIGHT, book, levels, num, nums, order, ticks

FINE_PERP = replace(
    PERP, prices=(ticks("0.0001", "10", "0.0001"),), margin=replace(PERP.margin, risk_floor=D("0.0001"))
)


@pytest.mark.parametrize(
    ("market", "text", "mark", "notional"),
    [
        (EVENT, "buy 100 yes 0.30", "0.90", "30"),
        (EVENT, "buy 100 no 0.30", None, "30"),
        (EVENT, "sell 100 yes 0.70", "0.60", "70"),
        (EVENT, "sell 100 yes 0.01", None, "99"),  # what it gives away
        (EVENT, "sell 100 yes 0.50", "0.80", "80"),
        (EVENT, "buy 0.000000001 yes 0.30", None, "0.000001"),  # never nothing
        (PERP, "buy 3 yes 50", "48", "300"),
        (PERP, "sell 3 yes 1", "48", "288"),
        (PERP, "buy 3 yes -40", None, "240"),
        (PERP, "buy 3 yes 0", "0", "60"),
    ],
)
def test_notional(market, text, mark, notional):
    assert valuation.notional_usd(market, order(text), num(mark)) == D(notional)


@pytest.mark.parametrize(
    ("text", "flags", "fills", "resting", "canceled", "value", "average", "taker_fee", "maker_fee"),
    [
        ("buy 50 yes 0.60", {}, "50@0.50", "0", "0", "25", "0.50", "0.88", "0"),
        ("buy 100.5 yes 0.60", {}, "100@0.50 0.5@0.60", "0", "0", "50.3", "0.500498", "1.76", "0"),
        ("buy 250 yes 0.60", {}, "100@0.50 50@0.60", "100", "0", "80", "0.533333", "2.59", "0.42"),
        ("buy 250 yes 0.59", {"tif": "ioc"}, "100@0.50", "0", "150", "50", "0.50", "1.75", "0"),
        ("buy 100 yes 0.50", {"tif": "fok"}, "100@0.50", "0", "0", "50", "0.50", "1.75", "0"),
        ("buy 100.5 yes 0.50", {"tif": "fok"}, "", "0", "100.5", "0", None, "0", "0"),
        ("buy 100 yes 0.50", {"post_only": True}, "", "0", "100", "0", None, "0", "0"),
        ("buy 100 yes 0.20", {"post_only": True}, "", "100", "0", "0", None, "0", "0.28"),
        ("sell 200 yes 0.40", {}, "100@0.40", "100", "0", "40", "0.40", "1.68", "0.42"),
        ("buy 100 no 0.70", {}, "100@0.60", "0", "0", "60", "0.60", "1.68", "0"),
    ],
)
def test_what_would_fill(text, flags, fills, resting, canceled, value, average, taker_fee, maker_fee):
    now = valuation.execution(EVENT, order(text, **flags), book("100@0.40 100@0.30 | 100@0.50 50@0.60"))
    assert now.fills == levels(fills)
    assert (now.resting_count, now.canceled_count) == nums(resting, canceled)
    assert (now.value_usd, now.average_price) == nums(value, average)
    assert (now.taker_fee_usd, now.maker_fee_usd) == nums(taker_fee, maker_fee)


def test_a_fill_at_a_negative_price_has_a_negative_value():
    now = valuation.execution(PERP, order("buy 3 yes 0"), book("| 10@-5"))
    assert (now.value_usd, now.taker_fee_usd) == nums("-30", "0.03")


@pytest.mark.parametrize(
    ("market", "action", "limit", "fee"),
    [
        (EVENT, "buy", "0.20", "1.12"),
        (EVENT, "buy", "0.80", "1.75"),  # it may fill at 0.50
        (EVENT, "sell", "0.80", "1.12"),
        (EVENT, "sell", "0.20", "1.75"),
        (replace(EVENT, fees=Fees(D("0.01"), D("0.02"))), "sell", "0.20", "0.40"),  # the maker pays more
        (replace(PERP, fees=Fees(D("-0.01"), D("-0.02"))), "buy", "50", "0"),  # no rebate is counted on
    ],
)
def test_the_most_fee_on_a_hundred(market, action, limit, fee):
    assert valuation.most_fee_usd(market, D(100), D(limit), action) == D(fee)


@pytest.mark.parametrize(
    ("market", "text", "mark", "fee", "loss", "win", "move"),
    [
        (EVENT, "buy 100 yes 0.20", "0.50", "1.12", "21.12", "78.88", None),
        (EVENT, "buy 100 no 0.80", None, "1.12", "81.12", "18.88", None),
        (EVENT, "sell 100 yes 0.80", None, "1.12", "21.12", "78.88", None),
        (EVENT, "sell 100 no 0.20", None, "1.12", "81.12", "18.88", None),
        (PERP, "buy 3 yes 50", "48", "0.30", "60.30", None, "10"),
        (PERP, "sell 3 yes 50", "60.01", "0.30", "72.36", None, "12.01"),  # 12.002, rounded up
        (PERP, "buy 3 yes 0", None, "0", "12", None, "2"),
        (FINE_PERP, "buy 1000 yes 0.0126", None, "0.0252", "5.2252", None, "0.0026"),
    ],
)
def test_stakes(market, text, mark, fee, loss, win, move):
    assert astuple(valuation.stakes(market, order(text), num(mark))) == nums(fee, loss, win, move)


@pytest.mark.parametrize(
    ("market", "count", "price", "margin"),
    [(PERP, "3", "50", "30"), (PERP, "-3", "50", "30"), (PERP, "3", "1", "6"), (EVENT, "3", "0.5", "0")],
)
def test_initial_margin(market, count, price, margin):
    assert valuation.initial_margin_usd(market, D(count), D(price)) == D(margin)


@pytest.mark.parametrize(
    ("count", "resting", "largest"),
    [
        (5, {}, 5),
        (5, {"buy": 3}, 8),
        (5, {"sell": 3}, 5),
        (5, {"buy": 3, "sell": 14}, 9),
        (-5, {"sell": 3}, 8),
    ],
)
def test_the_position_that_margin_is_held_for(count, resting, largest):
    assert valuation.largest_position(D(count), resting) == largest


# Each answer can be checked: there, the cushion plus the gain is 5% of the position, priced at $10 or more.
@pytest.mark.parametrize(
    ("count", "cushion", "price"),
    [
        ("10", "240", "40"),  # 240 − 200 = 5% of 800
        ("-10", "260", "60"),  # 260 − 200 = 5% of 1,200
        ("10", "910", "5"),  # 910 − 900 = 5% of 200
        ("10", "905", "5.25"),
        ("10", "1420", "-20"),  # 1,420 − 1,400 = 5% of 400
        ("10", "3100", "-100"),  # the lowest price that there is
        ("10", "3101", None),
        ("-10", "20000", "1000"),
        ("-10", "20001", None),
        ("0.5", "12", "40"),
        ("0.5", "156", None),
        ("-0.5", "1001", None),
        ("0", "100", None),
    ],
)
def test_the_liquidation_price_from_a_mark_of_fifty(count, cushion, price):
    assert valuation.liquidation_price(PERP, D(count), D(50), D(cushion)) == num(price)


def margin_account(held=0, **resting):
    """$300 of equity. Another market takes $40 of initial margin and $20 of maintenance."""
    positions = [PositionMargin("WIND", *nums(1, 400, 400, 0, 40, 20))]
    if held:
        positions.append(PositionMargin("POWER", *nums(held, 50, 50, 0, abs(held) * 10, abs(held) * 5)))
    initial, maintenance = 40 + (abs(held) + sum(resting.values())) * 10, 20 + abs(held) * 5
    return MarginState(*nums(300, initial, maintenance, 300 - initial, 0, 0), positions, {"POWER": resting})


@pytest.mark.parametrize(
    ("text", "account", "after"),  # initial change, initial, free, equity, position, liquidation price
    [
        # $2 over the mark and a fee of 1.002 leave a cushion of 276.998: (1,000 − 276.998) / 19.
        ("buy 10 yes 51", margin_account(), ("100", "140", "156.998", "296.998", "10", "38.05")),
        ("sell 10 yes 49", margin_account(), ("100", "140", "157.002", "297.002", "-10", "60.81")),
        # It rests, and earns 0.16. The $200 under the mark is not yet equity: (1,000 − 480.16) / 19.
        ("buy 10 yes 40", margin_account(), ("100", "140", "160.16", "300.16", "10", "27.36")),
        ("sell 10 yes 49", margin_account(10), ("-100", "40", "257.002", "297.002", "0", None)),
        ("buy 10 yes 51", margin_account(5), ("100", "190", "106.998", "296.998", "15", "42.91")),
        # Margin is already held for 20 short, and this makes it 10.
        ("buy 10 yes 51", margin_account(sell=20), ("-100", "140", "156.998", "296.998", "10", "38.05")),
    ],
)
def test_the_margin_account_after_an_order(text, account, after):
    assert astuple(valuation.margin_preview(PERP, order(text), PERP_BOOK, account)) == nums(*after)


@pytest.mark.parametrize(("market", "quoted"), [(EVENT, TIGHT), (PERP, book("| 1@50"))])
def test_no_margin_preview_without_margin_or_a_mark(market, quoted):
    assert valuation.margin_preview(market, order("buy 1 yes 0.50"), quoted, margin_account()) is None
