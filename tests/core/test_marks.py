"""Which price counts, and what is known without one."""

from decimal import Decimal as D

import pytest

from signoff_server.core.market import Quote
from signoff_server.core.marks import UNBOUNDED, Bounds, Mark, price_from

THEN, NOW = 1, 2
SOUND = Mark(D("0.90"), "book", THEN, last_price=D("0.91"))
VALUED = Mark(D("0.50"), "venue", THEN, last_price=None)


def priced(bid, ask, last=None, before=None, value=None, venue_mark=None, kind="event"):
    bid, ask, last, value, venue_mark = (each and D(each) for each in (bid, ask, last, value, venue_mark))
    return price_from(Quote(bid, ask, last, NOW, venue_mark), before, value, kind)


@pytest.mark.parametrize(
    ("known", "price", "source", "at_ns"),
    [
        (("0.89", "0.91", "0.20"), "0.90", "book", NOW),
        (("0.40", "0.50"), "0.45", "book", NOW),  # ten cents is still tight
        (("0.40", "0.51", "0.42"), "0.42", "trade", NOW),
        (("0.01", "0.99", "0.91", SOUND), "0.90", "book", THEN),  # nothing has traded since
        (("0.01", "0.99", "0.30", SOUND), "0.30", "trade", NOW),
        (("0.01", "0.99", None, SOUND, "0.20"), "0.90", "book", THEN),
        (("0.97", None, "0.91", SOUND), "0.97", "quote", NOW),
        ((None, "0.05", "0.91", SOUND), "0.05", "quote", NOW),
        ((None, None, None, SOUND), "0.90", "book", THEN),  # it has closed to await its result
        ((None, None, None, VALUED, "0.55"), "0.55", "venue", NOW),
        ((None, None, None, VALUED), "0.50", "venue", THEN),
        (("0.60", None, None, None, "0.55"), "0.60", "quote", NOW),
        (("41.2", "41.3", None, None, None, "40", "perp"), "40", "venue", NOW),
        (("95", "105", None, None, None, None, "perp"), "100", "book", NOW),
    ],
)
def test_a_mark(known, price, source, at_ns):
    pricing = priced(*known)

    assert (pricing.bounds.exact, pricing.mark.source, pricing.mark.at_ns) == (D(price), source, at_ns)


@pytest.mark.parametrize(
    ("bid", "ask", "kind", "low", "high"),
    [
        ("0.01", "0.99", "event", "0.01", "0.99"),
        (None, "0.05", "event", "0", "0.05"),
        ("0.97", None, "event", "0.97", "1"),
        (None, None, "event", "0", "1"),
        ("94", "106", "perp", "94", "106"),
        ("94", None, "perp", "94", "Infinity"),
    ],
)
def test_a_range(bid, ask, kind, low, high):
    pricing = priced(bid, ask, kind=kind)

    assert (pricing.mark, pricing.bounds) == (None, Bounds(D(low), D(high)))


@pytest.mark.parametrize(
    ("price", "units", "text"),
    [
        (Bounds(D("0.2"), D("0.5")), "100", "$20.00 to $50.00"),
        (Bounds(D("0.2"), D("0.5")).on_side("no"), "100", "$50.00 to $80.00"),
        (Bounds(D(94), D("Infinity")), "2", "at least $188.00"),
        (Bounds(D(94), D("Infinity")), "-2", "at most -$188.00"),
        (UNBOUNDED, "1", "?"),
        (UNBOUNDED, "0", "$0.00"),
    ],
)
def test_what_a_range_is_worth(price, units, text):
    assert price.worth_usd(D(units)).view().text() == text


def test_dust_leaves_a_total_exact():
    any_price = Bounds(D(0), D(1))

    assert (any_price.worth_usd(D("0.005758")).exact, any_price.worth_usd(D("0.01")).exact) == (0, None)
