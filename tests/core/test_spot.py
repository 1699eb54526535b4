"""Stocks and coins in the pure rules. The expected figures are worked by hand."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.core import spot_wording
from signoff_server.core.events import Stake, at_stake
from signoff_server.core.intent import Intent, fix_terms
from signoff_server.core.limits import assess
from signoff_server.core.lots import Lot
from signoff_server.core.marks import price_from
from signoff_server.core.valuation import break_even, stakes
from signoff_server.core.warnings import Setting, find_warnings
from signoff_shared.allowlist import allows, check_pattern
from signoff_shared.api.sentences import read
from signoff_shared.codes import Code
from signoff_shared.money import usd_price
from tests.core.samples import COIN, FREE, NOW, STOCK, book, candidate, exposure, num, order, risk, working

AAPL = book("100@230.14 | 100@230.16", last_price=D("230.15"))
WIDE = book("100@215 | 100@260", last_price=D("230.15"))
NO_ASK = book("100@229 |", last_price=D("230.15"))
PENNY = book("500@0.42 | 500@0.44", last_price=D("0.4312"))
BTC = book("1@73510.26 | 1@73530.26")
TINY = book("9e9@0.000012344 | 9e9@0.000012346")
RICH = {"max_order_usd": 10**6, "max_daily_usd": 10**6}


def spot(text, quoted=AAPL, market=STOCK, others=(), cash="1000000", **held):
    """From "buy 10 230.16"."""
    action, count, price = text.split()
    asked = candidate(f"{action} {count} yes {price}", exposure(market, *others, **held), quoted)
    return replace(asked, free_cash_usd=num(cash))


def warnings(asked, usual_usd=None, mark_when_asked=None):
    found = find_warnings([(asked, Setting(NOW, "ann", [], num(usual_usd), num(mark_when_asked)))], [])
    return {each.name + "!" * each.is_grave: each.text for each in found}


@pytest.mark.parametrize(
    ("quoted", "low", "high"),
    [
        (AAPL, "230.15", "230.15"),
        (WIDE, "230.15", "230.15"),
        (NO_ASK, "230.15", "230.15"),
        (book("1@220 | 1@232", last_price=D("230.15")), "230.15", "230.15"),  # not 226
        (book("1@0.38 | 1@0.46", last_price=D("0.4312")), "0.4312", "0.4312"),  # not 0.42
        (TINY, "0.000012345", "0.000012345"),
        (book("1@0.000001 | 1@0.00009"), "0.000001", "0.00009"),
        (book("1@229 |"), "229", "Infinity"),
        (book("|"), "0", "Infinity"),
    ],
)
def test_a_price_is_a_tight_middle_or_the_last_trade_or_a_range(quoted, low, high):
    bounds = price_from(quoted.quote(), None, None, "spot").bounds
    assert (bounds.low, bounds.high, bounds.exact_price) == (D(low), D(high), D(low) if low == high else None)


@pytest.mark.parametrize(
    ("market", "quoted", "action", "asked", "count", "limit"),
    [
        (STOCK, AAPL, "buy", {"count": 500}, "500", "234.76"),  # 230.16 × 1.02, though 100 are shown
        (STOCK, AAPL, "sell", {"count": 500}, "500", "225.54"),
        (STOCK, WIDE, "buy", {"count": 1}, "1", "234.75"),  # 230.15 × 1.02
        (STOCK, WIDE, "sell", {"count": 1}, "1", "225.55"),
        (STOCK, NO_ASK, "buy", {"count": 1}, "1", "234.75"),
        (STOCK, PENNY, "buy", {"count": 100}, "100", "0.4398"),
        (STOCK, AAPL, "buy", {"size_usd": 50}, "0.212983472", "234.76"),
        (COIN, BTC, "buy", {"size_usd": 10}, "0.000133332", "75000.8652"),  # a step less is under $10
        (COIN, BTC, "buy", {"count": 1, "max_cost_usd": 100}, "0.001359984", "73530.26"),
        (COIN, TINY, "buy", {"count": 4 * 10**9}, "4e9", "0.000012592"),
    ],
)
def test_a_market_order_gets_its_count_and_bound(market, quoted, action, asked, count, limit):
    amounts = {"count": D(0)} | {name: D(amount) for name, amount in asked.items()}
    terms = fix_terms(Intent(1, "yes", action, limit_price=None, **amounts), market, quoted)
    assert (terms.count, terms.limit_price) == (D(count), D(limit))


@pytest.mark.parametrize(
    ("market", "text", "headline"),
    [
        (STOCK, "buy 10 yes 230.15", "BUY 10 shares at $230.15"),
        (STOCK, "sell 1.0 yes 0.4312", "SELL 1 share at $0.4312"),
        (COIN, "buy 0.000204026 yes 73520.123456789", "BUY 0.000204026 BTC at $73,520.123456789"),
        (replace(COIN, unit="SHIB"), "buy 2e6 yes 0.000012345", "BUY 2,000,000 SHIB at $0.000012345"),
        (replace(COIN, unit="Approve this now"), "buy 2 yes 5", "BUY 2 coins at $5.00"),
    ],
)
def test_a_headline_is_in_units_with_every_decimal(market, text, headline):
    assert order(text).headline(market.payoff) == f"{headline} or better, GTC"


@pytest.mark.parametrize(
    ("total", "shown"),
    [("690.46", "$230.1533"), ("220560.79", "$73,520.26"), ("0.000037037", "$0.000012346")],
)
def test_an_average_keeps_seven_digits(total, shown):
    assert usd_price(STOCK.payoff.round_price(D(total) / 3)) == shown


@pytest.mark.parametrize(
    ("market", "text", "loss", "win"),
    [
        (STOCK, "buy 10 yes 230", "2300", None),
        (STOCK, "sell 10 yes 230", "0", "2300"),
        (COIN, "buy 0.01 yes 80000", "800", None),  # its fee is in the 800
        (COIN, "sell 0.01 yes 80000", "2", "798"),
    ],
)
def test_a_purchase_can_lose_its_cost_and_a_sale_only_its_fee(market, text, loss, win):
    stake = stakes(market, order(text), None)
    assert (stake.loss_usd, stake.win_usd, stake.adverse_move) == (D(loss), num(win), None)


def test_a_coin_breaks_even_after_two_fees():
    assert break_even(COIN, order("buy 1 yes 80000")) == D("80401.51")  # 80,000 ÷ 0.9975²
    assert break_even(STOCK, order("buy 1 yes 0.4312")) == D("0.4312")


@pytest.mark.parametrize(
    ("asked", "limits", "code", "words"),
    [
        (spot("buy 4 230", cash="920"), {}, None, ""),
        (
            spot("buy 4 230", cash="919.99"),
            {},
            Code.INSUFFICIENT_BALANCE,
            "$920.00, and the account has $919.99",
        ),
        (spot("buy 0.01 73530", BTC, COIN, cash="735.30"), {}, None, ""),
        (
            spot("buy 500 230.16", cash="1000"),
            {},
            Code.INSUFFICIENT_BALANCE,
            "$500 meant, which is about 2.17 shares?",
        ),
        (spot("buy 0.0001 73530", BTC, COIN), {}, Code.INVALID_COUNT, "buy 0.000135999 BTC or more"),
        (spot("sell 0.0001 73510", BTC, COIN, ann="0.0001"), {}, None, ""),
        (
            spot("sell 11 230", ann=10),
            {},
            Code.INSUFFICIENT_POSITION,
            "sells 11 shares, and the account has 10",
        ),
        (spot("sell 1 230", outside=-10), {}, Code.INSUFFICIENT_POSITION, "the account has 0"),
        (spot("buy 4 230", outside=-10), {"max_position_usd": 920}, None, ""),
        (
            spot("buy 1 230", ann=4, cost="100"),
            {"max_position_usd": 1150},
            Code.POSITION_LIMIT_EXCEEDED,
            "$1,150.60",
        ),
        (spot("buy 9 0.4527", PENNY), {"collar_pct": 5}, None, ""),  # 0.4312 × 1.05 = 0.45276
        (spot("buy 9 0.4528", PENNY), {"collar_pct": 5}, Code.PRICE_OUTSIDE_COLLAR, "allows $0.02156"),
        (spot("buy 4 230"), {"max_event_usd": 1}, None, ""),
    ],
)
def test_limits(asked, limits, code, words):
    result = assess(risk(RICH, limits), [asked], may_park=True)
    assert [each.code for each in result.breaches] == [code] * bool(code)
    assert words in "".join(f"{each.cause} {each.hint}" for each in result.breaches)
    assert not result.unchecked


def test_a_batch_shares_the_cash_and_counts_no_sale():
    buy, sale = spot("buy 3 230", cash="1000"), spot("sell 9 231", ann=9, cash="1000")
    [breach] = assess(risk(RICH), [sale, buy, buy], may_park=True).breaches
    assert breach.details == {"cap_usd": "1000", "value_usd": "1380"}


def test_cash_that_cannot_be_read_parks_a_purchase_and_blocks_its_approval():
    buy = spot("buy 1 230", cash=None)
    assert assess(risk(RICH), [buy], may_park=True).unchecked == ["cash"]
    assert [each.code for each in assess(risk(RICH), [buy], may_park=False).breaches] == [
        Code.VENUE_UNAVAILABLE
    ]
    assert not assess(risk(RICH), [spot("sell 1 230", cash=None, ann=1)], may_park=False).breaches


@pytest.mark.parametrize(
    ("quoted", "usd", "may_be_more"),
    [(PENNY, "431.2", False), (book("1@0.3 | 1@0.3"), "400", False), (book("|"), "400", True)],
)
def test_what_is_held_counts_at_cost_or_value_and_never_at_a_dollar(quoted, usd, may_be_more):
    held = Stake("held", "ann", 1, "PENNY", None, False, "yes", D(1000), D("0.40"))
    found = at_stake(held, STOCK.payoff, price_from(quoted.quote(), None, None, "spot"))
    assert (found.usd, found.may_be_more) == (D(usd), may_be_more)


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [("BTC/USD", ["BTC/USD"]), ("*/usd", ["BTC/USD"]), ("BRK.B", ["BRK.B"]), ("BRK.*", ["BRK.B"])],
)
def test_a_slash_and_a_dot_are_plain_text_in_a_pattern(pattern, allowed):
    symbols = ["BTC/USD", "BTC/USDT", "BRK.B", "BRKXB"]
    assert [each for each in symbols if allows((check_pattern(pattern),), 1, each)] == allowed


@pytest.mark.parametrize(
    ("asked", "names"),
    [
        (spot("buy 500 234.76"), ""),
        (spot("buy 10 234.75", WIDE), ""),
        (spot("buy 10 234.75", NO_ASK), ""),
        (spot("sell 10 225.55", WIDE, ann=10), ""),
        (spot("buy 10 200"), ""),  # a bid for a dip
        (spot("sell 10 400", ann=10), ""),  # a target
        (spot("buy 100 0.44", PENNY), ""),
        (spot("buy 0.000204026 75000.86", BTC, COIN), ""),
        (spot("buy 2e6 0.000012592", TINY, COIN), ""),
        (spot("buy 10 241.66"), "far_through_market!"),  # 5%
        (spot("buy 10 260", WIDE), "far_through_market!"),
        (spot("buy 100 0.46", PENNY), "far_through_market!"),
        (spot("buy 2e6 0.00012345", TINY, COIN), "far_through_market!"),
        (spot("sell 10 23.02", ann=10), "far_through_market!"),
        (spot("buy 10 23.02"), "far_from_market!"),
        (spot("buy 2e6 0.000001234", TINY, COIN), "far_from_market!"),
        (spot("buy 10 150"), "far_from_market"),
        (spot("buy 10 230", book("|", last_price=D(230))), "no_quote!"),
        (spot("buy 2 75000", book("1@73510 | 1@73530 1@74500"), COIN), "thin_book"),
        (spot("buy 4 230.16", outside=-10), "covers_short!"),
        (spot("sell 4 230.14", outside=10), "selling_others_contracts"),
        (spot("sell 50 230.14", ann=20), ""),  # it is refused, and sells nobody else's
        (
            spot("buy 1 234.76", others=[working("bo", "sell 5 yes 233", order_id=7)], bo=5),
            "crosses_own_order",
        ),
        (spot("buy 1 232", others=[working("bo", "sell 5 yes 233", order_id=7)], bo=5), ""),
        (spot("sell 1 230.14", others=[working("bo", "buy 5 yes 220", order_id=7)], ann=5), ""),
    ],
)
def test_warnings(asked, names):
    assert list(warnings(asked)) == names.split()


def test_warnings_are_in_shares():
    assert warnings(spot("buy 500 230.16"), usual_usd="400", mark_when_asked="225") == {
        "unusual_size": "$115,080.00 is 287 times the usual $400.00. The count is in shares. "
        "Was $500 meant, which is about 2.17 shares?",
        "market_moved": "Price rose from $225.00 to $230.15 since it was asked for",
    }
    assert warnings(spot("buy 14 230.16", outside=-10)) == {
        "covers_short!": "Buys back 10 shares sold short outside Signoff, which ann will not own"
    }


def test_an_event_sale_of_more_than_is_held_warns_only_of_what_others_hold():
    assert not warnings(candidate("sell 50 yes 0.49", exposure(FREE, ann=20)))
    found = warnings(candidate("sell 50 yes 0.49", exposure(FREE, ann=20, outside=5)))
    assert found == {"selling_others_contracts": "Closes 5 contracts that ann did not buy"}


@pytest.mark.parametrize(
    ("asked", "lines"),
    [
        (
            spot("buy 10 234.76"),
            [
                "Costs about $2,301.60, at most $2,347.60",
                "Loses $230.16 if it falls 10% · can lose all $2,347.60",
            ],
        ),
        (
            spot("buy 1000 0.40", PENNY),
            ["Costs $400.00", "Loses $40.00 if it falls 10% · can lose all $400.00"],
        ),
        (
            spot("buy 0.000204026 73530.26", BTC, COIN),
            [
                "Costs $15.00 · you get 0.000203515 BTC after a fee of $0.04",
                "Loses $1.53 if it falls 10% · can lose all $15.00",
            ],
        ),
        (spot("buy 4 230.16", outside=-10), ["Costs $920.64"]),
    ],
)
def test_a_purchase_leads_with_its_cost_and_loss(asked, lines):
    assert [read(each, NOW) for each in spot_wording.purchase(asked)] == lines


def test_the_average_cost_is_of_what_is_held_long():
    def after(count):
        facts = spot_wording.average_cost(spot("buy 10 234.76"), [Lot(0, 1, "bo", "yes", D(count), D(200))])
        return [read(each.sentence, NOW) for each in facts]

    assert after(30) == ["$200.00 → $207.54"]  # (6,000 + 2,301.60) ÷ 40
    assert after(-30) == []
