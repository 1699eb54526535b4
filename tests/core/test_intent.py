"""How what an agent asks for becomes exact terms, or is refused."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.core.intent import Intent, as_closing, differences, fix_terms
from signoff_shared.errors import Refusal
from tests.core.samples import EVENT, FREE, PERP, PERP_BOOK, RFQ, book, num, order

DEEP = book("100@0.40 100@0.30 | 100@0.50 100@0.60 100@0.98")
PRICED = book("|", venue_mark=D(50))
COIN = replace(PERP, count_step=D("0.000000001"), min_count=D("0.000000001"))
RESTS_FIVE = replace(FREE, min_resting_count=D(5))


def intent(text, **more):
    """From "buy 100 yes 0.60", or "buy 100 yes" for a market order."""
    action, count, side, price = [*text.split(), None][:4]
    amounts = {name: D(more[name]) for name in ("max_cost_usd", "size_usd", "slippage") if name in more}
    return Intent(1, side, action, D(count), num(price), **more | amounts)


@pytest.mark.parametrize(
    ("market", "text", "flags"),
    [
        (FREE, "buy 100 no 0.62", {}),
        (FREE, "buy 1 yes 0.01", {"post_only": True, "good_till_s": 9, "stp_qualifier": "a"}),
        (FREE, "buy 1000000000 yes 0.99", {"tif": "fok", "replaces_order_id": 7}),
        (FREE, "sell 1 yes 0.62", {"reduce_only": True}),
        (PERP, "buy 1.5 yes -4.25", {"reduce_only": True}),
        (COIN, "buy 999999999.123456789 yes 50", {}),
        (RESTS_FIVE, "buy 5 yes 0.62", {}),
        (RESTS_FIVE, "buy 4 yes 0.62", {"tif": "ioc"}),
        (RESTS_FIVE, "buy 4 yes 0.62", {"tif": "fok"}),
        (replace(FREE, takes_fok_buys=False), "sell 1 yes 0.62", {"tif": "fok"}),
        (replace(FREE, takes_fok_buys=False), "buy 1 yes 0.62", {"tif": "ioc"}),
        (replace(FREE, takes_fok_buys=False), "buy 1 yes 0.62", {}),
    ],
)
def test_a_limit_order_keeps_its_terms(market, text, flags):
    assert fix_terms(intent(text, **flags), market, None) == order(text, **flags)


@pytest.mark.parametrize(
    ("market", "quoted", "text", "flags", "fixed"),
    [
        # Two cents past the last level that it needs, or 2% of a margined price.
        (FREE, DEEP, "buy 100 yes", {}, "buy 100 yes 0.52"),
        (FREE, DEEP, "buy 101 yes", {}, "buy 101 yes 0.62"),
        (FREE, DEEP, "buy 999 yes", {}, "buy 999 yes 0.99"),
        (FREE, DEEP, "sell 150 yes", {}, "sell 150 yes 0.28"),
        (FREE, DEEP, "buy 50 no", {}, "buy 50 no 0.62"),
        (RESTS_FIVE, DEEP, "buy 1 yes", {}, "buy 1 yes 0.52"),
        (PERP, PERP_BOOK, "buy 1 yes", {}, "buy 1 yes 51.10"),  # 51.102
        (PERP, PERP_BOOK, "sell 1 yes", {}, "sell 1 yes 48.91"),  # 48.902
        # A share of the best price, rounded towards it.
        (FREE, DEEP, "buy 150 yes", {"slippage": "0.05"}, "buy 150 yes 0.52"),
        (FREE, DEEP, "sell 150 yes", {"slippage": "0.04"}, "sell 150 yes 0.39"),
        (FREE, DEEP, "buy 150 yes", {"slippage": "0"}, "buy 150 yes 0.50"),
        (PERP, book("| 1@-50"), "buy 1 yes", {"slippage": "0.1"}, "buy 1 yes -45"),
        (RFQ, PRICED, "buy 1 yes", {}, "buy 1 yes 51"),
        (RFQ, PRICED, "sell 1 yes", {}, "sell 1 yes 49"),
        # A size in dollars, at the dearest price that it could fill at.
        (RFQ, PRICED, "buy 0 yes", {"size_usd": "500"}, "buy 4.5 yes 51"),
        (RFQ, PRICED, "sell 0 yes", {"size_usd": "499"}, "sell 4.5 yes 49"),
        (FREE, DEEP, "buy 0 yes", {"size_usd": "0.51"}, "buy 1 yes 0.51"),
        (COIN, PERP_BOOK, "buy 0 yes", {"size_usd": "1", "slippage": "0"}, "buy 0.009980039 yes 50.10"),
        # A spend cap holds even if all of it fills at the limit.
        (FREE, DEEP, "buy 50 yes", {"max_cost_usd": "26"}, "buy 50 yes 0.52"),
        (FREE, DEEP, "buy 50 yes", {"max_cost_usd": "25.99"}, "buy 50 yes 0.50"),
        (FREE, DEEP, "buy 50 yes", {"max_cost_usd": "0.50"}, "buy 1 yes 0.50"),
        (FREE, DEEP, "buy 300 yes", {"max_cost_usd": "60"}, "buy 100 yes 0.52"),  # 0.60 would buy no more
        (FREE, DEEP, "buy 300 yes", {"max_cost_usd": "90"}, "buy 150 yes 0.60"),
        (FREE, book("| 10.5@0.50"), "buy 50 yes", {"max_cost_usd": "90"}, "buy 10 yes 0.52"),
        (
            replace(FREE, count_step=D("0.5")),
            DEEP,
            "buy 50 yes",
            {"max_cost_usd": "5.30"},
            "buy 10.5 yes 0.50",
        ),
        (EVENT, DEEP, "buy 50 yes", {"max_cost_usd": "10"}, "buy 19 yes 0.50"),  # 9.50 and a fee of 0.34
    ],
)
def test_a_market_order_gets_a_bound(market, quoted, text, flags, fixed):
    assert fix_terms(intent(text, **flags), market, quoted) == order(fixed, order_type="market", tif="ioc")


def test_a_market_order_stays_fill_or_kill():
    terms = fix_terms(intent("buy 50 yes", tif="fok", max_cost_usd="25"), FREE, DEEP)
    assert terms == order("buy 50 yes 0.50", order_type="market", tif="fok")


@pytest.mark.parametrize(
    ("text", "flags", "fixed"),
    [
        ("buy 10 yes 0.629", {"rounds_price_down": True}, "buy 10 yes 0.62"),
        ("buy 0 yes 0.30", {"size_usd": "10"}, "buy 33 yes 0.30"),
        ("sell 0 yes 0.30", {"size_usd": "10"}, "sell 25 yes 0.30"),  # it would fill at 0.40
    ],
)
def test_a_limit_order_is_rounded_down(text, flags, fixed):
    assert fix_terms(intent(text, **flags), FREE, DEEP) == order(fixed)


@pytest.mark.parametrize(
    ("market", "text", "flags", "code", "says"),
    [
        (FREE, "buy 0 yes 0.50", {}, "invalid_count", "from 1 to 1,000,000,000, in steps of 1."),
        (FREE, "buy 1.5 yes 0.50", {}, "invalid_count", "in steps of 1."),
        (FREE, "buy 1000000001 yes 0.50", {}, "invalid_count", "from 1 to"),
        (COIN, "buy 1.0000000001 yes 50", {}, "invalid_count", "in steps of 0.000000001."),
        (RESTS_FIVE, "buy 4 yes 0.50", {}, "invalid_count", "at least 5."),
        (FREE, "buy 0 yes 0.50", {"size_usd": "0.49"}, "invalid_count", "$0.49 at $0.50 is under"),
        (FREE, "buy 0 yes 0.50", {"size_usd": "1e9"}, "invalid_count", "from 1 to"),
        (PERP, "buy 0 yes 0", {"size_usd": "10"}, "invalid_count", "under the least size, 0.5."),
        (FREE, "buy 1 yes 0.625", {}, "invalid_price", "valid: $0.62 or $0.63."),
        (FREE, "buy 1 yes 62", {}, "invalid_price", "valid: $0.99."),
        (FREE, "sell 1 yes 0.625", {"rounds_price_down": True}, "invalid_price", "$0.62 or $0.63."),
        (FREE, "buy 1 yes 0.005", {"rounds_price_down": True}, "invalid_price", "valid: $0.01."),
        (PERP, "buy 1 no 50", {}, "invalid_argument", "only the side yes. Sell it to go short."),
        (FREE, "buy 1 yes", {"post_only": True}, "invalid_argument", "post-only"),
        (FREE, "buy 1 yes 0.50", {"post_only": True, "tif": "ioc"}, "invalid_argument", "post-only"),
        (FREE, "buy 1 yes 0.50", {"post_only": True, "tif": "fok"}, "invalid_argument", "post-only"),
        (FREE, "buy 1 yes 0.50", {"reduce_only": True}, "invalid_argument", "Buying event contracts never"),
        (FREE, "buy 1 yes 0.50", {"max_cost_usd": "9"}, "invalid_argument", "spend cap applies"),
        (FREE, "sell 1 yes", {"max_cost_usd": "9"}, "invalid_argument", "spend cap applies"),
        (PERP, "buy 1 yes", {"max_cost_usd": "9"}, "invalid_argument", "spend cap applies"),
        (FREE, "buy 1 yes", {"good_till_s": 9}, "invalid_argument", "good till"),
        (FREE, "buy 1 yes 0.50", {"good_till_s": 9, "tif": "ioc"}, "invalid_argument", "good till"),
        (FREE, "buy 1 yes 0.50", {"good_till_s": 9, "tif": "fok"}, "invalid_argument", "good till"),
        (RFQ, "buy 1 yes 50", {}, "invalid_argument", "only market orders"),
        (replace(FREE, takes_fok_buys=False), "buy 1 yes 0.50", {"tif": "fok"}, "not_supported", "FOK"),
        (FREE, "buy 9 yes", {"max_cost_usd": "0.49"}, "invalid_argument", "buys only 0 at"),
        (FREE, "buy 150 yes", {"max_cost_usd": "4", "tif": "fok"}, "invalid_argument", "start at $0.50."),
    ],
)
def test_a_refusal(market, text, flags, code, says):
    with pytest.raises(Refusal) as refused:
        fix_terms(intent(text, **flags), market, DEEP)
    assert refused.value.code == code
    assert says in refused.value.cause


def test_a_bad_price_gives_its_neighbours_as_figures():
    with pytest.raises(Refusal) as refused:
        fix_terms(intent("buy 1 yes 0.625"), FREE, None)
    assert refused.value.details == {"nearest_below_usd": "0.62", "nearest_above_usd": "0.63"}


@pytest.mark.parametrize(
    ("market", "quoted", "flags"),
    [
        (FREE, None, {}),
        (FREE, book("9@0.40 |"), {}),
        (FREE, None, {"slippage": "0.1"}),
        (FREE, book("9@0.40 |"), {"slippage": "0.1"}),
        (FREE, book("| 9@0.005"), {"slippage": "0.1"}),  # no tick is that low
        (RFQ, book("|"), {}),
    ],
)
def test_a_market_order_needs_a_price(market, quoted, flags):
    with pytest.raises(Refusal) as refused:
        fix_terms(intent("buy 1 yes", **flags), market, quoted)
    assert refused.value.code == "no_quote"
    assert ("RFQ" in refused.value.cause) is market.is_rfq


@pytest.mark.parametrize(
    ("buy", "sale"), [("buy 5 no 0.40", "sell 5 yes 0.60"), ("buy 5 yes 0.75", "sell 5 no 0.25")]
)
def test_a_buy_is_a_sale_of_the_other_side(buy, sale):
    assert as_closing(order(buy)) == order(sale)


def test_stored_fields_have_one_spelling_and_no_defaults():
    assert intent("buy 0.000000010 yes 0.50", tif="ioc").fields() == {
        "instrument_id": "1",
        "side": "yes",
        "action": "buy",
        "count": "0.00000001",
        "limit_price": "0.5",
        "tif": "ioc",
    }


@pytest.mark.parametrize(
    ("after", "names"),
    [
        ([intent("buy 5.0 yes 0.500")], []),
        ([intent("buy 6 yes 0.40", post_only=True)], ["count", "limit_price", "post_only"]),
        ([intent("buy 5 yes 0.50")] * 2, ["number of orders"]),
        ([], ["number of orders"]),
    ],
)
def test_differences(after, names):
    assert differences([intent("buy 5 yes 0.50").fields()], [each.fields() for each in after]) == names
