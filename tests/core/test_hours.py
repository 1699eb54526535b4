"""Time in force by market, trading hours, and stops on one exchange's quotes."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.core.hours import describe_hours, hours_breach, hours_facts, shut_warning
from signoff_server.core.intent import Intent, fix_terms
from signoff_server.core.market import Book, Fees, Hours, Level, Market
from signoff_server.core.stops import find_hit
from signoff_shared.api.sentences import read
from signoff_shared.clock import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS
from signoff_shared.errors import Refusal
from signoff_shared.exits import PositionId, Protection, only_reduces
from signoff_shared.orders import Terms
from signoff_shared.proposal import Proposal, ProposedLeg
from tests.core.samples import EVENT, NOW, num, ticks

# NOW is midnight before Friday 4 October 2024. Monday is the last day that is known.
OPEN, CLOSE = NOW + 13 * HOUR_NS + 30 * MINUTE_NS, NOW + 20 * HOUR_NS
STOCK = Market(
    *("ACME", "ACME", "Acme", "spot", "trading", (ticks("0.01", "1000", "0.01"),), Fees(D(0), D(0))),
    count_step=D("1e-9"),
    min_count=D("1e-9"),
    unit="share",
    tifs=("day", "gtc", "ioc", "fok"),
    fraction_tifs=("day",),
    hours=(Hours(OPEN, CLOSE), Hours(OPEN + 3 * DAY_NS, CLOSE + 3 * DAY_NS)),
    has_partial_book=True,
)
COIN = replace(STOCK, unit="BTC", tifs=("gtc", "ioc"), fraction_tifs=None, hours=None)


def top(bid, ask, last=None):
    bids, asks = ((Level(D(price), D("0.01")),) if price else () for price in (bid, ask))
    return Book(bids, asks, NOW, last_price=num(last))


@pytest.mark.parametrize(
    ("market", "count", "price", "tif", "expected"),
    [
        (STOCK, "2", "0.50", None, "day"),
        (COIN, "2.5", "0.50", None, "gtc"),
        (EVENT, "2", "0.50", None, "gtc"),
        (STOCK, "2", "0.50", "gtc", "gtc"),
        (STOCK, "2.5", None, None, "ioc"),
        (STOCK, "2.5", None, "gtc", "ioc"),
        (STOCK, "2.5", "0.50", "ioc", "ioc"),
        (STOCK, "2.5", "0.50", "gtc", "takes no gtc order for a fraction of a share"),
        (STOCK, "2.5", None, "fok", "takes no fok order for a fraction of a share"),
        (COIN, "2", "0.50", "day", "takes no day order"),
        (COIN, "2", None, "fok", "takes no fok order"),
        (EVENT, "2", "0.50", "day", "takes no day order"),
    ],
)
def test_which_time_in_force_an_order_gets(market, count, price, tif, expected):
    intent = Intent(1, "yes", "sell", D(count), num(price), tif)
    if " " in expected:
        with pytest.raises(Refusal, match=expected):
            fix_terms(intent, market, top("0.49", "0.50"))
    else:
        assert fix_terms(intent, market, top("0.49", "0.50")).tif == expected


def test_an_intent_is_stored_as_it_was_before_a_market_had_a_default():
    stored = {"instrument_id": "1", "side": "yes", "action": "buy", "count": "2", "limit_price": "0.5"}
    fields = [Intent(1, "yes", "buy", D(2), D("0.5"), tif).fields() for tif in (None, "gtc", "day")]
    assert fields == [stored, stored, stored | {"tif": "day"}]


@pytest.mark.parametrize(
    ("at_ns", "said", "refused", "is_warned"),
    [
        (OPEN - 1, "is shut until Fri 4 Oct 2024 13:30 UTC.", ["ioc", "fok"], True),
        (OPEN, "is open until 20:00 UTC.", [], False),
        (CLOSE - 11 * SECOND_NS, "is open until 20:00 UTC.", [], False),
        (CLOSE - 10 * SECOND_NS, "is about to shut, until Mon 7 Oct 2024 13:30 UTC.", ["ioc", "fok"], True),
        (CLOSE + DAY_NS, "is shut until Mon 7 Oct 2024 13:30 UTC.", ["ioc", "fok"], True),
        (CLOSE + 3 * DAY_NS, "cannot be read, so it counts as shut.", ["day", "gtc", "ioc", "fok"], False),
    ],
)
def test_what_can_be_sent_when(at_ns, said, refused, is_warned):
    assert describe_hours(STOCK, at_ns).endswith(said)
    assert [tif for tif in STOCK.tifs if hours_breach(STOCK, tif, at_ns)] == refused
    assert [tif for tif in STOCK.tifs if shut_warning(STOCK, tif, at_ns)] == ["day", "gtc"] * is_warned
    assert not (describe_hours(COIN, at_ns) or hours_breach(COIN, "ioc", at_ns))


@pytest.mark.parametrize(
    ("tif", "at_ns", "said"),
    [
        ("ioc", OPEN, []),
        ("ioc", CLOSE - 5 * MINUTE_NS, ["The market shuts in 5 min · After that it cannot be sent"]),
        ("day", OPEN, ["What has not filled ends at the close, 20:00 UTC"]),
        ("day", CLOSE, ["What has not filled ends at the close, Mon 7 Oct 2024 20:00 UTC"]),
        ("gtc", OPEN, ["What has not filled goes on at each later open, until it is canceled"]),
    ],
)
def test_what_a_ticket_says_of_the_hours(tif, at_ns, said):
    assert [read(fact.sentence, at_ns) for fact in hours_facts(STOCK, tif, at_ns)] == said


@pytest.mark.parametrize(
    ("bid", "ask", "last", "expected"),
    [
        ("89.90", "89.92", "89.91", ("stop", True)),  # however little is shown
        ("89.90", "89.92", "95", ("stop", True)),  # the last trade is older than the quote
        ("89.00", "90.50", "90.40", None),  # a bid has strayed, and taken the middle with it
        ("70", "110", "100", None),
        ("70", "110", "89.50", ("stop", False)),  # it trades inside a wide quote
        ("95", "95.10", "80", None),  # a stray trade
        (None, "89", None, ("stop", False)),
        ("70", None, None, None),
        (None, None, "80", None),
        ("80", "80.02", "80", ("stop", False)),  # past its worst price
        ("120", "120.02", "120", ("take", True)),
        ("110", "130", "121", None),  # no bid bears that trade out
    ],
)
def test_which_of_one_exchanges_quotes_hits_a_stop(bid, ask, last, expected):
    position = PositionId(
        account="a", instrument_id=1, market_ref="ACME", side="yes", action="sell", owner=None
    )
    prices = {"stop_price": D(90), "worst_price": D("85.50"), "take_price": D(120)}
    hit = find_hit(STOCK, top(bid, ask, last), Protection(position=position, count=D(500), **prices), D(500))
    assert (hit and (hit.trigger, hit.is_firm)) == expected


@pytest.mark.parametrize(
    ("purpose", "action", "tif", "is_close"),
    [
        ("close", "sell", "day", True),
        ("close", "sell", "gtc", False),
        ("close", "buy", "day", False),
        ("close", "buy", "ioc", True),
        ("stop", "sell", "day", False),
        ("flatten", "sell", "day", False),
    ],
)
def test_only_a_sale_by_hand_may_rest_as_a_close(purpose, action, tif, is_close):
    terms = Terms(
        instrument_id=1, side="yes", action=action, count=1, limit_price=1, tif=tif, reduce_only=True
    )
    leg = ProposedLeg(market_ref="ACME", terms=terms)
    proposal = Proposal(
        agent="operator:ana", account="a", venue="v", mode="paper", legs=[leg], purpose=purpose
    )
    assert only_reduces(proposal) == is_close
