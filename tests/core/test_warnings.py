"""Each warning at its edge, and what must be looked at again before an approval."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.core.history_warnings import PastTrade
from signoff_server.core.market import Fees
from signoff_server.core.warnings import Peer, Setting, find_warnings, grave_warnings, worse_than_shown
from signoff_shared.api.ticket import Figures
from signoff_shared.clock import MINUTE_NS, SECOND_NS
from signoff_shared.orders import State
from tests.core.samples import (
    EVENT,
    FREE,
    NOW,
    PERP,
    PERP_BOOK,
    RFQ,
    TIGHT,
    book,
    candidate,
    exposure,
    num,
    nums,
    order,
    working,
)

ORDINARY = candidate("buy 100 yes 0.50")  # $50
HOLDS = exposure(ann=100)
EXIT = candidate("sell 100 yes 0.50", HOLDS)
STALE = replace(TIGHT, as_of_ns=NOW - 31 * SECOND_NS)
WIDE = book("1000@0.20 | 1000@0.80", last_price=D("0.50"))
AT_THE_ASK = book("1000@0.20 | 1000@0.50", last_price=D("0.50"))
DEAR = book("1000@0.79 | 1000@0.81")
CHEAP = book("1000@0.09 | 1000@0.11")


def setting(*peers, usual=None, asked=None, **past):
    return Setting(NOW, "ann", list(peers), num(usual), num(asked), **past)


def said(leg, *peers, unchecked=(), **more):
    """The text of each warning by its name. A grave one's name ends in "!"."""
    found = find_warnings([(leg, setting(*peers, **more))], list(unchecked))
    return {warning.name + "!" * warning.is_grave: warning.text for warning in found}


def perp(text, quoted=PERP_BOOK, **more):
    return candidate(text, exposure(PERP), quoted, **more)


@pytest.mark.parametrize(
    ("leg", "names"),
    [
        (ORDINARY, ""),
        (EXIT, ""),
        # Five cents through the best price, or 5% of a margined mark.
        (candidate("buy 1 yes 0.56"), ""),
        (candidate("buy 1 yes 0.57"), "far_through_market!"),
        (candidate("buy 1 yes 0.57", quoted=book("9@0.49 | 9@0.51 9@0.57")), "far_through_market!"),
        (candidate("sell 1 yes 0.44", HOLDS), ""),
        (candidate("sell 1 yes 0.43", HOLDS), "far_through_market!"),
        (candidate("buy 1 no 0.26", quoted=DEAR), ""),
        (candidate("buy 1 no 0.80", quoted=DEAR), "far_through_market!"),  # the price of the other side
        (perp("buy 1 yes 52.60"), ""),
        (perp("buy 1 yes 52.61"), "far_through_market!"),
        # Twenty-five cents from the mark, either way.
        (candidate("buy 1 yes 0.75", quoted=WIDE), "thin_book"),
        (candidate("buy 1 yes 0.76", quoted=WIDE), "far_through_market! thin_book"),
        (candidate("buy 1 yes 0.25"), ""),
        (candidate("buy 1 yes 0.24"), "far_from_market"),
        (perp("sell 1 yes 62.51"), "far_from_market"),
        # An exit may wait for a far better price, unless that looks like a slip.
        (candidate("sell 1 yes 0.95", HOLDS), ""),
        (candidate("sell 1 yes 0.90", HOLDS, CHEAP), "far_from_market!"),
        (candidate("sell 1 no 0.80", exposure(side="no", ann=1), DEAR), "far_from_market"),
        (perp("buy 1 yes 37.50"), ""),
        (perp("buy 1 yes 37.49"), "far_from_market"),
        (perp("buy 1 yes 0"), "far_from_market"),
        (candidate("buy 1 yes 0.17", quoted=AT_THE_ASK), ""),  # it joins the bid, near enough
        (candidate("buy 1 yes 0.16", quoted=AT_THE_ASK), "far_from_market"),
        # Nearer than that, the very price of the other side.
        (candidate("buy 1 yes 0.41", quoted=book("9@0.59 | 9@0.60")), "far_from_market"),
        (candidate("buy 1 yes 0.42", quoted=book("9@0.59 | 9@0.60")), ""),
        (candidate("buy 1 yes 0.46", quoted=book("9@0.54 | 9@0.55")), ""),  # an ordinary low bid
        # About a tenth or a hundredth of the mark is a slipped decimal point.
        (candidate("buy 1 yes 0.10", quoted=DEAR), "far_from_market"),
        (candidate("buy 1 yes 0.09", quoted=DEAR), "far_from_market!"),
        (candidate("buy 1 yes 0.06", quoted=DEAR), "far_from_market!"),
        (candidate("buy 1 yes 0.05", quoted=DEAR), "far_from_market"),
        (candidate("buy 1 yes 0.01", quoted=DEAR), "far_from_market!"),
        (candidate("buy 1 yes 0.01", quoted=CHEAP), "far_from_market!"),
        (candidate("buy 1 yes 0.0125", quoted=CHEAP), ""),
        (candidate("buy 1 yes 0.012", quoted=CHEAP), "far_from_market!"),
        (candidate("buy 1 yes 0.001", quoted=book("9@0.001 | 9@0.02")), ""),  # but it is the best bid
        (candidate("buy 1 yes 0.001", quoted=book("9@0.009 | 9@0.012")), "far_from_market!"),
        (perp("buy 1 yes 0.10", book("9@0.95 | 9@1.05")), ""),  # but power near zero moves by more
        (perp("sell 1 yes 700"), "far_from_market"),
        (perp("sell 1 yes 3750"), "far_from_market"),
        (perp("sell 1 yes 3751"), "far_from_market!"),
        # Without a fresh quote an entry is grave, and an exit is not.
        (candidate("buy 1 yes 0.50", quoted=None), "no_quote!"),
        (candidate("buy 1 yes 0.50", quoted=book("|")), "no_quote!"),
        (candidate("sell 1 yes 0.50", HOLDS, None), "no_quote"),
        (candidate("sell 1 yes 0.50", HOLDS, book("|")), "no_quote"),
        (candidate("sell 1 yes 0.50", HOLDS, book("|", last_price=D("0.50"))), ""),
        (candidate("sell 1 yes 0.40", HOLDS, book("|", last_price=D("0.50"))), "far_through_market!"),
        (candidate("buy 1 yes 0.50", quoted=book("|", last_price=D("0.50"))), "no_quote!"),
        (candidate("buy 1 yes 0.99", quoted=book("9@0.01 | 9@0.99")), "no_quote! thin_book no_upside"),
        (candidate("buy 1 yes 0.05", quoted=book("9@0.01 | 9@0.99")), ""),  # it only rests
        (candidate("buy 1 yes 0.50", quoted=book("9@0.01 | 9@0.99")), "thin_book"),
        # With no mark, it may be as far through as the other end of the book.
        (candidate("buy 1 yes 0.60", quoted=book("9@0.40 | 9@0.60")), "thin_book"),
        (candidate("buy 1 yes 0.65", quoted=book("9@0.40 | 9@0.60")), "thin_book"),
        (candidate("buy 1 yes 0.66", quoted=book("9@0.40 | 9@0.65 9@0.70")), "no_quote! thin_book"),
        (candidate("sell 1 yes 0.40", HOLDS, book("9@0.40 | 9@0.66")), "no_quote thin_book"),
        (perp("buy 1 yes 50", book("9@40 | 9@50")), "thin_book"),
        (perp("buy 1 yes 50.01", book("9@40 | 9@50")), "no_quote! thin_book"),
        (perp("buy 1 yes 50", book("| 9@50")), "no_quote!"),
        (candidate("buy 1 yes 0.50", quoted=replace(TIGHT, as_of_ns=NOW - 30 * SECOND_NS)), ""),
        (candidate("buy 1 yes 0.50", quoted=STALE), "stale_quote!"),
        (candidate("sell 1 yes 0.50", HOLDS, STALE), "stale_quote"),
    ],
)
def test_the_price(leg, names):
    assert list(said(leg)) == names.split()
    grave = [warning.name + "!" for warning in grave_warnings("ann", [leg], NOW)]
    assert grave == [name for name in names.split() if name.endswith("!")]


def test_a_price_warning_gives_its_figures():
    assert said(candidate("buy 1 yes 0.93")) == {
        "far_through_market!": "Limit is $0.42 through the market at $0.51"
    }
    assert said(candidate("buy 1 yes 0.20", quoted=DEAR)) == {
        "far_from_market": "Limit $0.20 is far from the market at $0.80: the price of NO?"
    }
    assert said(candidate("buy 1 no 0.80", quoted=DEAR)) == {
        "far_through_market!": "Limit is $0.59 through the market at $0.21: the price of YES?"
    }
    assert said(candidate("buy 1 yes 0.50", quoted=STALE)) == {"stale_quote!": "The quote is 31 s old"}


@pytest.mark.parametrize(
    ("text", "quoted", "is_certain"),
    [
        ("buy 1 yes 0.99", "9@0.98 | 9@0.99", True),  # a cent to win, and a fee of a cent
        ("buy 2 yes 0.99", "9@0.98 | 9@0.99", False),
        ("buy 1 yes 0.99", "9@0.97 | 9@0.98", False),  # it fills at 0.98
        ("buy 1 yes 0.99", "9@0.98 |", True),
        ("buy 1 yes 0.99", "9@0.97 | 0.5@0.98 9@0.99", False),
        ("sell 1 yes 0.01", "9@0.01 | 9@0.02", True),
        ("sell 1 yes 0.02", "9@0.02 | 9@0.03", False),
    ],
)
def test_a_certain_loss(text, quoted, is_certain):
    warning = said(candidate(text, exposure(EVENT, ann=9), book(quoted))).get("certain_loss!")
    assert warning == (
        "A certain loss: it can bring in $0.01 at most, and the fee is $0.01" * is_certain or None
    )


@pytest.mark.parametrize(("quoted", "is_certain"), [("9@0.89 | 9@0.90", True), ("9@0.89 | 9@0.91", False)])
def test_a_taker_fee_over_the_gain_is_no_loss_to_an_order_that_rests(quoted, is_certain):
    held = exposure(replace(FREE, fees=Fees(taker_rate=D("0.2"), maker_rate=D(0))))  # $0.18, to win $0.10
    assert ("certain_loss!" in said(candidate("buy 1 yes 0.90", held, book(quoted)))) is is_certain


def test_a_margined_order_is_never_a_certain_loss():
    assert said(perp("sell 1 yes 0", book("9@0 | 9@0.01"))) == {}


@pytest.mark.parametrize(
    ("leg", "text"),
    [
        (candidate("buy 1000 yes 0.51"), None),
        (candidate("buy 1001 yes 0.51"), "only 1,000 on the other side"),
        (candidate("buy 1 yes 0.50", quoted=book("9@0.49 |")), None),
        (candidate("buy 1 yes 0.60", quoted=book("9@0.49 |")), "$0.60 is $0.11 over the best bid"),
        (candidate("buy 5000 yes 0.49"), None),  # it takes nothing
        (candidate("buy 20 yes 0.55", quoted=book("9@0.49 | 10@0.51 10@0.54")), None),
        (
            candidate("buy 20 yes 0.55", quoted=book("9@0.49 | 10@0.51 5@0.52 10@0.55")),
            "filling it moves the price by $0.04",
        ),
        (
            candidate("sell 20 yes 0.45", HOLDS, book("10@0.49 10@0.45 | 9@0.51")),
            "filling it moves the price by $0.04",
        ),
        (perp("buy 2 yes 52", book("9@49.90 | 1@50.10 1@51.60")), None),
        (candidate("buy 1 yes 0.55", quoted=book("9@0.45 9@0.10 | 9@0.55 9@0.90")), None),
        (candidate("buy 1 yes 0.56", quoted=book("9@0.45 | 9@0.56")), "$0.56 is $0.11 over the best bid"),
        (candidate("sell 1 yes 0.45", HOLDS, book("9@0.45 | 9@0.56")), "$0.45 is $0.11 under the best offer"),
        # To rest in a wide book costs nothing, up to its middle.
        (candidate("buy 1 yes 0.21", quoted=WIDE), None),
        (candidate("buy 1 yes 0.50", quoted=WIDE), None),
        (candidate("buy 1 yes 0.51", quoted=WIDE), "$0.51 is $0.31 over the best bid"),
        (perp("buy 1 yes 52.50", book("9@47.50 | 9@52.50")), None),
        (
            perp("buy 1 yes 53", book("9@47.50 | 9@52.51", venue_mark=D(50))),
            "$52.51 is $5.01 over the best bid",
        ),
        (candidate("buy 9 yes 50", exposure(RFQ), book("1@49.90 | 1@50.10")), None),
    ],
)
def test_a_thin_book(leg, text):
    assert said(leg).get("thin_book") == (text and f"Thin book: {text}")


@pytest.mark.parametrize(
    ("leg", "asked", "text"),
    [
        (ORDINARY, "0.47", None),
        (ORDINARY, "0.50", None),
        (ORDINARY, "0.46", "rose from $0.46 to $0.50"),
        (ORDINARY, "0.54", "fell from $0.54 to $0.50"),
        (perp("buy 1 yes 50"), "51.50", None),
        (perp("buy 1 yes 50"), "51.51", "fell from $51.51 to $50.00"),
        (candidate("buy 1 yes 0.50", quoted=None), "0.10", None),
    ],
)
def test_the_market_moved(leg, asked, text):
    assert said(leg, asked=asked).get("market_moved") == (text and f"Price {text} since it was asked for")


def peer(agent, text, state, filled=None):
    """With `filled`, it became order 70, which has ended."""
    terms, ended = order(text), () if filled is None else (70, True, D(filled))
    asked = terms.side, terms.action, terms.count, terms.limit_price
    return Peer(7, agent, *asked, State(state), NOW - 5 * MINUTE_NS, *ended)


def trade(order_id, *, is_exit):
    return PastTrade(order_id, NOW, is_exit, True, *nums("0.50", 50, 0, 0))


@pytest.mark.parametrize(
    ("other", "warnings"),
    [
        (peer("bob", "buy 100 yes 0.50", "pending"), {"twin": "Same terms as bob's #7, which is pending"}),
        (peer("ann", "buy 100 yes 0.50", "accepted"), {"twin": "Same terms as #7, which was placed"}),
        (peer("ann", "buy 101 yes 0.50", "pending"), {}),
        (peer("ann", "buy 100 yes 0.49", "pending"), {}),
        (peer("ann", "buy 100 no 0.50", "pending"), {}),
        (peer("ann", "sell 100 yes 0.50", "pending"), {}),
        (
            peer("ann", "buy 133 yes 0.60", "rejected"),
            {"repeat_of_rejected": "Repeats #7, rejected 5 min ago"},
        ),
        (peer("ann", "buy 134 yes 0.60", "rejected"), {}),  # she cut it by over a quarter
        (peer("bob", "buy 100 yes 0.50", "rejected"), {}),
        (peer("al", "buy 100 yes 0.50", "rejected"), {}),
        (peer("ann", "buy 100 yes 0.50", "unknown"), {"twin": "Same terms as #7, which is unknown"}),
    ],
)
def test_a_repeat(other, warnings):
    assert said(ORDINARY, peer("bob", "sell 1 no 0.10", "pending"), other) == warnings


@pytest.mark.parametrize(
    ("leg", "filled", "trades", "is_twin"),
    [
        (ORDINARY, 0, [], False),  # a requote
        (ORDINARY, 1, [], True),  # its fill is not booked yet
        (ORDINARY, 100, [trade(69, is_exit=True), trade(70, is_exit=False)], True),
        (ORDINARY, 100, [trade(70, is_exit=False), trade(71, is_exit=False)], True),
        (ORDINARY, 100, [trade(70, is_exit=False), trade(71, is_exit=True)], False),  # a second entry
        (EXIT, 100, [trade(70, is_exit=True)], False),  # the other half
    ],
)
def test_an_order_that_has_ended_is_a_twin_only_while_its_position_stands(leg, filled, trades, is_twin):
    earlier = peer("ann", f"{leg.terms.action} 100 yes 0.50", "accepted", filled)
    twin = {"twin": "Same terms as #7, which was placed 5 min ago and filled"}
    assert said(leg, earlier, trades=trades) == (twin if is_twin else {})


def test_an_exit_is_no_twin_of_another_agents():
    assert said(EXIT, peer("bob", "sell 100 yes 0.50", "pending")) == {}
    assert list(said(EXIT, peer("ann", "sell 100 yes 0.50", "pending"))) == ["twin"]


def position(held):
    return {"against_other_agent": f"Trades against bob's position of {held}"}


def bobs_order(trade):
    return {"against_other_agent": f"Trades against bob's order to {trade}"}


def crosses(whose="its own order", side="NO"):
    return {"crosses_own_order": f"Would trade with {whose} to buy 5 {side} at $0.50"}


def facing(text, agent="bob", **held):
    return exposure(FREE, working(None, "buy 1 yes 0.10"), working(agent, text), **held)


def test_three_quarters_of_a_rejected_order_repeats_it():
    assert list(said(candidate("buy 75 yes 0.50"), peer("ann", "buy 100 yes 0.50", "rejected"))) == [
        "repeat_of_rejected"
    ]


@pytest.mark.parametrize(
    ("text", "held", "warnings"),
    [
        ("buy 10 yes 0.50", exposure(bob=5), {}),
        ("buy 10 no 0.50", exposure(bob=5), position("5 YES")),
        ("buy 10 yes 0.50", exposure(bob="0.5", side="no"), position("0.5 NO")),
        ("buy 10 no 0.50", exposure(ann=5, outside=5), {}),
        ("sell 10 yes 0.50", exposure(ann=10, bob=5), {}),
        (
            "sell 10 yes 0.50",
            exposure(ann=4, outside=6),
            {"selling_others_contracts": "Closes 6 contracts that ann did not buy"},
        ),
        ("buy 10 yes 0.50", facing("buy 5 no 0.10"), bobs_order("buy 5 NO at $0.10")),  # both would open
        ("buy 10 yes 0.50", facing("buy 5 yes 0.50"), {}),
        ("buy 10 yes 0.50", facing("buy 5 no 0.50", "ann"), crosses()),
        ("buy 10 yes 0.50", facing("buy 5 no 0.50", None), crosses("an outside order")),
        ("sell 10 yes 0.50", facing("buy 5 yes 0.50", "ann", ann=10), crosses(side="YES")),
        ("buy 10 yes 0.50", facing("buy 5 no 0.49", "ann"), {}),  # she quotes both sides
        ("buy 10 yes 0.50", facing("buy 5 no 0.51", "ann"), {}),  # that one waits, and would not rest
        ("buy 10 yes 0.53", facing("buy 5 no 0.48", "ann"), {}),  # 1,000 at 0.51 are ahead of hers
        ("buy 10 yes 0.50", facing("buy 0 no 0.50"), {}),
        ("buy 10 yes 0.50", facing("sell 5 yes 0.51"), {}),  # his exit counts only if she would meet it
        ("buy 10 yes 0.50", facing("sell 5 yes 0.50"), bobs_order("sell 5 YES at $0.50")),
        ("buy 10 yes 0.50", facing("sell 5 yes 0.49"), bobs_order("sell 5 YES at $0.49")),
        ("sell 10 yes 0.52", facing("buy 5 yes 0.51", ann=10), {}),
        ("sell 10 yes 0.52", facing("sell 5 no 0.48", ann=10), bobs_order("sell 5 NO at $0.48")),
        ("sell 10 yes 0.52", facing("sell 5 no 0.49", ann=10), {}),
        ("buy 10 no 0.48", facing("buy 5 yes 0.52"), bobs_order("buy 5 YES at $0.52")),
        ("sell 10 no 0.52", facing("sell 5 yes 0.49", ann=10, side="no"), {}),
        ("sell 10 no 0.52", facing("sell 5 yes 0.48", ann=10, side="no"), bobs_order("sell 5 YES at $0.48")),
    ],
)
def test_other_agents(text, held, warnings):
    assert said(candidate(text, held)) == warnings


@pytest.mark.parametrize(("action", "warnings"), [("buy", position("5 short")), ("sell", {})])
def test_another_agents_short(action, warnings):
    assert said(candidate(f"{action} 1 yes 50", exposure(PERP, bob=-5), PERP_BOOK)) == warnings


@pytest.mark.parametrize(
    ("leg", "usual", "warnings"),
    [
        (ORDINARY, "10", {}),
        (ORDINARY, "50", {}),
        (ORDINARY, "9.99", {"unusual_size": "$50.00 is 5 times the usual $9.99"}),
        (ORDINARY, "0", {}),
        (EXIT, "1", {}),
        (candidate("buy 100 no 0.50", HOLDS), "1", {}),  # it only offsets her YES
        (candidate("buy 102 no 0.50", HOLDS), "1", {"unusual_size": "$51.00 is 51 times the usual $1.00"}),
    ],
)
def test_an_unusual_size(leg, usual, warnings):
    assert said(leg, usual=usual) == warnings


@pytest.mark.parametrize(
    ("minutes", "is_soon"), [(45, False), (30, False), (29, True), (0, False), (-5, False)]
)
def test_closing_soon(minutes, is_soon):
    held = exposure(replace(FREE, closes_at_ns=NOW + minutes * MINUTE_NS))
    warnings = said(candidate("buy 1 yes 0.50", held))
    assert warnings == ({"closing_soon": "The market closes in 29 min"} if is_soon else {})
    assert said(candidate("sell 1 yes 0.50", exposure(held.market, ann=1))) == {}


@pytest.mark.parametrize(
    ("text", "quoted", "warning"),
    [
        ("buy 100 yes 0.95", "500@0.93 | 500@0.95", None),  # $1 of spread and $0.34 of fee, for $5
        ("buy 100 yes 0.98", "500@0.95 | 500@0.98", None),  # $1.50 and $0.14, for $2
        ("buy 100 yes 0.98", "500@0.94 | 500@0.98", "$98.14 to win $1.86 after fees, with the bid at $0.94"),
        ("buy 100 yes 0.99", "500@0.98 | 500@0.99", "$99.07 to win $0.93 after fees, with the bid at $0.98"),
        ("buy 100 no 0.99", "500@0.01 |", "$99.07 to win $0.93 after fees"),
        ("buy 100 yes 0.99", "500@0.96 | 500@0.97", None),  # it fills at 0.97
        ("buy 100 yes 0.98", "500@0.94 | 500@0.99", None),  # it rests, and pays no spread
    ],
)
def test_no_upside(text, quoted, warning):
    found = said(candidate(text, exposure(EVENT), book(quoted)))
    assert found.get("no_upside") == (warning and f"Risks {warning}")


def test_a_dear_perpetual_has_upside():
    assert said(perp("buy 1 yes 50.10")) == {}


def test_a_limit_that_could_not_be_checked():
    warnings = said(ORDINARY, unchecked=["price collar", "daily loss", "price collar"])
    assert warnings == {"limit_unchecked": "No data to check the daily loss, price collar"}


@pytest.mark.parametrize("step", [1, -1])
def test_a_batch_has_each_warning_once_at_its_gravest_and_those_first(step):
    legs = [
        candidate("buy 1001 yes 0.24"),
        candidate("buy 1001 yes 0.51", quoted=STALE, instrument_id=2),
        EXIT,
    ]
    legs.append(candidate("sell 1 yes 0.50", HOLDS, STALE))
    found = find_warnings([(leg, setting()) for leg in legs[::step]], [])
    assert (found[0].name, found[0].is_grave) == ("stale_quote", True)
    assert [warning.name for warning in found[1:]] == ["far_from_market", "thin_book"]


def figures(notional="100", loss="200", fill="0.50", mark="0.50"):
    return Figures(notional_usd=D(notional), loss_usd=D(loss), fill_price=num(fill), mark=num(mark))


@pytest.mark.parametrize(
    ("leg", "shown", "now", "change"),
    [
        (ORDINARY, figures(), figures("101", "202", "0.51", "0.49"), None),  # each at its tolerance
        (ORDINARY, figures(), figures("50", "50", "0.10", "0.90"), None),
        (ORDINARY, figures(), figures(notional="101.01"), "the notional rose from $100.00 to $101.01"),
        (ORDINARY, figures(), figures(loss="202.01"), "the possible loss rose from $200.00 to $202.01"),
        (ORDINARY, figures(), figures(fill="0.511"), "the fill price went from $0.50 to $0.511"),
        (ORDINARY, figures(), figures(mark="0.489"), "the market went from $0.50 to $0.489"),
        (ORDINARY, figures(mark=None), figures(), "the market went from ? to $0.50"),
        (ORDINARY, figures(), figures(fill=None, mark=None), None),  # that is a new warning instead
        (ORDINARY, figures(fill=None), figures(), None),
        (EXIT, figures(), figures(fill="0.49", mark="0.51"), None),
        (EXIT, figures(), figures(fill="0.90", mark="0.10"), None),
        (EXIT, figures(), figures(fill="0.489"), "the fill price went from $0.50 to $0.489"),
        (EXIT, figures(), figures(mark="0.511"), "the market went from $0.50 to $0.511"),
        (perp("buy 1 yes 60"), figures(fill="50", mark="50"), figures(fill="50.50", mark="50"), None),
        (
            perp("buy 1 yes 60"),
            figures(fill="50", mark="50"),
            figures(fill="50.51", mark="50"),
            "the fill price went from $50.00 to $50.51",
        ),
    ],
)
def test_what_is_worse_than_the_operator_saw(leg, shown, now, change):
    assert worse_than_shown(leg, shown, now) == ([change] if change else [])
