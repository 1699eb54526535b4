"""How much can be closed, and what must be canceled first. Each value was worked out by hand."""

from decimal import Decimal as D

import pytest

from signoff_server.core.closing import room_to_close, tradable, worst_price
from signoff_server.core.exit_wording import realised
from signoff_server.core.exposure import Commitment, Exposure
from signoff_server.core.lots import Lot
from signoff_server.core.market import Book, Fees, Level, MarginSpec, Market, PriceRange
from signoff_server.core.records import Position
from signoff_server.core.stops import find_hit, protection_for
from signoff_shared.api.drafts import Triggers
from signoff_shared.errors import Refusal
from signoff_shared.exits import PositionId
from signoff_shared.orders import State

FEES = Fees(D("0.01"), D(0))
EVENT = Market(
    "E", "E", "", "event", "trading", (PriceRange(D("0.01"), D("0.99"), D("0.01")),), FEES, min_count=D(5)
)
MARGIN = MarginSpec(D("0.1"), D("0.05"), D(10), band_rate=D("0.03"))
PERP = Market("E", "P", "", "perp", "trading", (PriceRange(D(-500), D(500), D("0.05")),), FEES, margin=MARGIN)


def position(owner=None, action="sell", side="yes"):
    return PositionId(account="a", instrument_id=1, market_ref="E", side=side, action=action, owner=owner)


def order(number, agent, count=0, action="sell", side="yes", **more):
    return Commitment(agent, side, action, D("0.5"), False, D(count), order_id=number, **more)


def close(count, owner):
    return order(None, "operator:x", count, is_close=True, owner=owner)


JUST_SOLD = order(1, "ann", unseen_count=D(25), unbooked_count=D(25))
# The venue's count, the other orders, whose close it is, whether the venue nets; then what that owner holds,
# what can be closed, and which orders must go first. The ledger has 60 of ann's and 40 of bob's.
ROOMS = {
    "all of it": (100, [], None, False, 100, 100, []),
    "one owner's": (100, [], "ann", False, 60, 60, []),
    "outside holds none": (100, [], "", False, 0, 0, []),
    "the venue has fewer": (30, [], "ann", False, 30, 30, []),
    "the venue has more": (130, [], None, False, 130, 130, []),
    "her own exit goes": (100, [order(1, "ann", 10)], "ann", False, 60, 60, [1]),
    "his exit stays": (100, [order(1, "bob", 40)], "ann", False, 60, 60, []),
    "his sale of hers goes": (100, [order(1, "bob", 30), order(2, "bob", 30)], "ann", False, 60, 60, [2]),
    "a buy stays": (100, [order(1, "ann", 10, "buy")], None, False, 100, 100, []),
    "buying NO is apart": (100, [order(1, "ann", 10, "buy", "no")], "ann", False, 60, 60, []),
    "unless it nets": (100, [order(1, "ann", 10, "buy", "no")], "ann", True, 60, 60, [1]),
    "a sale is not yet shown": (100, [JUST_SOLD], "ann", False, 35, 35, []),
    "shown, and not yet booked": (75, [JUST_SOLD], None, False, 75, 75, []),
    "an unknown sale": (100, [order(None, "ann", 25, state=State.UNKNOWN)], "ann", False, 60, 35, []),
    "another close of hers": (100, [close(50, "ann")], "ann", False, 60, 10, []),
    "another close of his": (100, [close(40, "bob")], "ann", False, 60, 60, []),
    "another close of all": (100, [close(100, None)], "ann", False, 60, 0, []),
}  # fmt: skip


@pytest.mark.parametrize("case", ROOMS)
def test_room_to_close(case):
    at_venue, others, owner, nets, held, closable, canceled = ROOMS[case]
    holdings = {("ann", "yes"): D(60), ("bob", "yes"): D(40)}
    exposure = Exposure(EVENT, [Position("E", "yes", D(at_venue), None)], holdings, others)
    room = room_to_close(exposure, position(owner), nets=nets)
    assert (room.held, room.closable) == (held, closable)
    assert [each.order_id for each in room.in_the_way(room.closable)] == canceled


def test_a_short_is_promised_by_its_holders_buys_and_not_by_a_strangers():
    others = [order(1, "ann", 4, "buy"), order(2, "bob", 9, "buy")]
    exposure = Exposure(PERP, [Position("E", "yes", D(-10), None)], {("ann", "yes"): D(-10)}, others)
    room = room_to_close(exposure, position("ann", "buy"), nets=False)
    assert (room.held, room.free, room.in_the_way(D(6)), room.in_the_way(D(7))) == (10, 6, [], others[:1])


@pytest.mark.parametrize(("count", "most"), [("7.5", 7), ("5", 5), ("4.9", 0)])
def test_what_one_order_can_be_for(count, most):
    assert tradable(D(count), EVENT) == most


@pytest.mark.parametrize(
    ("market", "action", "mark", "limit"),
    [
        (EVENT, "sell", "0.625", "0.58"),
        (EVENT, "sell", "0.03", "0.01"),
        (PERP, "sell", "41.25", "40.05"),  # its band of 3% is narrower than 5%
        (PERP, "buy", "41.25", "42.45"),
        (PERP, "sell", "-2", "-2.30"),  # 3% of its floor of $10
    ],
)
def test_the_default_limit(market, action, mark, limit):
    assert worst_price(market, "yes", action, D(mark)) == D(limit)


@pytest.mark.parametrize(
    ("owner", "by_owner"),
    [
        (None, {"ann": "5.64", "bob": "-3.05"}),  # 60 × 0.10 − 0.36, and 10 × −0.30 − 0.05
        ("bob", {"bob": "-8.24", "ann": "1.83"}),  # 40 × −0.20 − 0.24, and 20 × 0.10 − 0.12 + 10 × 0 − 0.05
    ],
)
def test_what_a_close_realises_and_for_whom(owner, by_owner):
    lots = [Lot(1, 1, "ann", "yes", D(60), D("0.50")), Lot(2, 2, "bob", "yes", D(40), D("0.80"))]
    fills = [Level(D("0.60"), D(60)), Level(D("0.50"), D(10))]
    outcome = realised(EVENT, position(owner), "operator:x", lots, fills)
    assert (outcome.proceeds_usd, outcome.fee_usd) == (D("40.59"), D("0.41"))
    assert outcome.by_owner == {name: D(gain) for name, gain in by_owner.items()}


def test_contracts_with_no_known_cost_realise_an_unknown_amount():
    outcome = realised(EVENT, position(), "operator:x", [], [Level(D("0.60"), D(10))])
    assert (outcome.proceeds_usd, outcome.pnl_usd) == (D("5.94"), None)


def book(bids, asks):
    return Book(
        *(tuple(Level(D(price) / 100, D(count)) for price, count in side) for side in (bids, asks)), 0
    )


# 100 YES, with a stop at 50 cents (45 at worst) and a take-profit at 80. Then what is hit, and if at once.
BOOKS = {
    "between": ([(61, 500)], [(63, 500)], None),
    "the bid alone is at the stop": ([(50, 500)], [(52, 500)], None),
    "the middle is": ([(49, 500)], [(51, 500)], ("stop", True)),
    "with too few bids": ([(49, 20)], [(51, 500)], ("stop", False)),
    "a gap past the worst price": ([(30, 500)], [(32, 500)], ("stop", False)),
    "the bids are pulled": ([(1, 500)], [(63, 500)], None),
    "no asks": ([(30, 500)], [], None),
    "one stray ask": ([(1, 500)], [(40, 1), (63, 500)], None),
    "a stray pair": ([(39, 1), (1, 500)], [(40, 1), (63, 500)], None),
    "real asks in a wide book": ([(1, 500)], [(40, 10)], ("stop", False)),
    "one stray bid": ([(85, 1), (61, 500)], [(90, 500)], None),
    "real bids at the target": ([(80, 100)], [(82, 500)], ("take", True)),
    "some bids at the target": ([(80, 30), (70, 500)], [(82, 500)], ("take", False)),
    "empty": ([], [], None),
}


@pytest.mark.parametrize("case", BOOKS)
@pytest.mark.parametrize("side", ["yes", "no"])
def test_which_book_hits_a_stop(case, side):
    bids, asks, expected = BOOKS[case]
    if side == "no":
        bids, asks = ([(100 - price, count) for price, count in each] for each in (asks, bids))
    triggers = Triggers(stop_price=D("0.50"), take_price=D("0.80"))
    protection = protection_for(EVENT, position(side=side), D(100), triggers, D("0.62"))
    hit = find_hit(EVENT, book(bids, asks), protection, D(100))
    assert (hit and (hit.trigger, hit.is_firm)) == expected


@pytest.mark.parametrize(
    ("action", "triggers", "says"),
    [
        ("sell", {}, "No trigger"),
        ("sell", {"take_price": "50", "worst_price": "30"}, "belongs to a stop"),
        ("sell", {"stop_price": "40"}, r"stop must be below the price, \$40.00"),
        ("buy", {"stop_price": "39"}, "stop must be above"),
        ("sell", {"take_price": "39"}, "take-profit must be above"),
        ("buy", {"take_price": "41"}, "take-profit must be below"),
        ("sell", {"stop_price": "35", "worst_price": "36"}, "worst price must be at or below"),
        ("sell", {"stop_price": "35.02"}, r"\$35.00 or \$35.05"),
    ],
)
def test_triggers_that_are_refused(action, triggers, says):
    with pytest.raises(Refusal, match=says):
        protection_for(PERP, position(action=action), D(1), Triggers(**triggers), D(40))
