"""Fees, valid prices, and a book as each side sees it."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.core.market import Quote, RfqSample
from signoff_shared.clock import SECOND_NS
from tests.core.samples import EVENT, NOW, PERP, book, levels, num, nums, ticks

# Tenths of a cent near each end, and cents between.
TAPERED = replace(
    EVENT,
    prices=(ticks("0.001", "0.1", "0.001"), ticks("0.1", "0.9", "0.01"), ticks("0.9", "0.999", "0.001")),
)
ODD = replace(EVENT, prices=(ticks("0.03", "0.93", "0.05"),))


@pytest.mark.parametrize(
    ("market", "count", "price", "taker", "maker"),
    [
        (EVENT, "100", "0.50", "1.75", "0.44"),  # 100 × 0.25 × 1.75% is 0.4375
        (EVENT, "100", "0.20", "1.12", "0.28"),
        (EVENT, "1", "0.99", "0.01", "0.01"),
        (PERP, "10", "50", "1", "-0.2"),  # on $1,000
        (PERP, "10", "-50", "1", "-0.2"),
        (PERP, "0.000000001", "50", "0.000001", "0"),  # a fee rounds up, and a rebate towards nothing
    ],
)
def test_a_fee(market, count, price, taker, maker):
    fees = tuple(market.fee_usd(D(count), D(price), is_maker=is_maker) for is_maker in (False, True))
    assert fees == nums(taker, maker)


@pytest.mark.parametrize(
    ("market", "prices", "risk"),
    [
        (EVENT, ("0.30",), "1"),
        (PERP, ("50", None, "48"), "50"),
        (PERP, ("50", "-60"), "60"),
        (PERP, ("0",), "10"),
        (PERP, (None,), "10"),
    ],
)
def test_the_price_at_which_risk_is_measured(market, prices, risk):
    assert market.risk_price(*nums(*prices)) == D(risk)


@pytest.mark.parametrize(
    ("market", "side", "price", "below", "above"),
    [
        (EVENT, "yes", "0.62", "0.62", "0.62"),
        (EVENT, "yes", "0.625", "0.62", "0.63"),
        (EVENT, "yes", "0", None, "0.01"),
        (EVENT, "yes", "62", "0.99", None),
        (TAPERED, "yes", "0.0555", "0.055", "0.056"),
        (TAPERED, "yes", "0.105", "0.10", "0.11"),
        (TAPERED, "no", "0.0555", "0.055", "0.056"),
        (ODD, "yes", "0.10", "0.08", "0.13"),
        (ODD, "no", "0.10", "0.07", "0.12"),  # YES at 0.93 and 0.88
        (PERP, "yes", "-4.255", "-4.26", "-4.25"),
    ],
)
def test_the_nearest_valid_prices(market, side, price, below, above):
    assert market.valid_prices_around(D(price), side) == nums(below, above)


@pytest.mark.parametrize(
    ("side", "action", "facing"),
    [
        ("yes", "buy", "30@0.62 0.5@0.65"),
        ("yes", "sell", "10@0.58 20@0.55"),
        ("no", "buy", "10@0.42 20@0.45"),
        ("no", "sell", "30@0.38 0.5@0.35"),
    ],
)
def test_what_an_order_would_trade_against(side, action, facing):
    assert book("10@0.58 20@0.55 | 30@0.62 0@0.63 0.5@0.65").facing(side, action) == levels(facing)


@pytest.mark.parametrize(
    ("text", "venue_mark", "side", "mark"),
    [
        ("1@0.58 1@0.10 | 1@0.62 1@0.90", None, "yes", "0.60"),
        ("1@0.58 | 1@0.62", None, "no", "0.40"),
        ("1@0.58 | 1@0.62", "0.70", "no", "0.30"),
        ("1@0.01 | 1@0.99", None, "yes", None),
        ("1@0.58 |", None, "yes", None),
        ("| 1@0.62", None, "yes", None),
        ("1@95 | 1@105", None, "yes", "100"),  # a tenth of the price is still tight
        ("1@94.99 | 1@105.01", None, "yes", None),
        ("1@-105 | 1@-95", None, "yes", "-100"),
    ],
)
def test_a_books_mark(text, venue_mark, side, mark):
    assert book(text, venue_mark=num(venue_mark)).mark(side) == num(mark)


@pytest.mark.parametrize(("in_book", "last"), [(None, "0.55"), ("0.59", "0.59")])
def test_the_last_trade_is_the_books_or_else_the_markets(in_book, last):
    quote = book("1@0.58 | 1@0.62", last_price=num(in_book)).quote(replace(EVENT, last_price=D("0.55")))
    assert quote == Quote(D("0.58"), D("0.62"), D(last), NOW)


@pytest.mark.parametrize(
    ("sample_age_s", "index_age_s", "is_fresh"),
    [(0, 0, True), (30, 10, True), (31, 0, False), (0, 11, False), (-31, 0, False)],
)
def test_an_rfq_sample_is_fresh(sample_age_s, index_age_s, is_fresh):
    sample = RfqSample(D(49), D(51), NOW - sample_age_s * SECOND_NS, NOW - index_age_s * SECOND_NS)
    assert sample.is_fresh(NOW) is is_fresh
