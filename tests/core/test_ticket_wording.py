"""The ticket's figures, worked out by hand. A taker pays 7% of count × p × (1 − p), rounded up to a cent."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.core import context_wording, ticket_wording
from signoff_server.core.lots import Lot
from signoff_server.core.market import Fees
from signoff_shared.api.sentences import read
from tests.core.samples import EVENT, NOW, PERP, PERP_BOOK, book, candidate, exposure, num

ON_VALUE = replace(EVENT, fees=Fees(D("0.01"), D("-0.001")))  # 1% of what is traded


@pytest.mark.parametrize("side", ["yes", "no"])
@pytest.mark.parametrize(
    ("market", "order", "lose", "win", "fee", "chance"),
    [
        (EVENT, "buy 100 0.20", "21.12", "78.88", "1.12", "21.1"),
        (EVENT, "buy 100 0.50", "51.75", "48.25", "1.75", "51.8"),
        (EVENT, "buy 100 0.80", "81.12", "18.88", "1.12", "81.1"),
        (EVENT, "buy 100 0.99", "99.07", "0.93", "0.07", "99.1"),
        (EVENT, "buy 1 0.99", "1.00", "0.00", "0.01", "100"),
        (EVENT, "buy 2.5 0.40", "1.05", "1.45", "0.05", "42"),
        (ON_VALUE, "buy 100 0.60", "60.60", "39.40", "0.60", "60.6"),
        # A sale gets its price less the fee, and gives up $1 if that side wins.
        (EVENT, "sell 100 0.20", "81.12", "18.88", "1.12", "18.9"),
        (EVENT, "sell 100 0.80", "21.12", "78.88", "1.12", "78.9"),
        (EVENT, "sell 100 0.01", "99.07", "0.93", "0.07", "0.9"),
        (ON_VALUE, "sell 100 0.60", "40.60", "59.40", "0.60", "59.4"),
    ],
)
def test_what_it_can_lose_and_win_and_where_it_breaks_even(market, order, side, lose, win, fee, chance):
    action, count, price = order.split()
    leg = candidate(f"{action} {count} {side} {price}", exposure(market))
    against = " against keeping them" * (action == "sell")
    [stakes] = ticket_wording.stakes(leg, leg.mark, False, None)
    assert read(stakes, NOW) == f"Can lose ${lose} · can win ${win}{against} · fees of ${fee} included"
    odds = context_wording.break_even(leg, None, is_exit=False)
    assert read(odds.sentence, NOW) == f"{chance}% chance of {side.upper()} · market 50%"
    if action == "sell":
        [stakes] = ticket_wording.stakes(leg, leg.mark, True, None)
        assert read(stakes, NOW) == f"An exit: if it all fills, it brings in at least ${win} after fees"


def test_an_order_that_may_only_rest_pays_the_makers_fee():
    leg = candidate("buy 100 yes 0.20", exposure(EVENT), post_only=True)
    assert read(ticket_wording.stakes(leg, None, False, None)[0], NOW).startswith(
        "Can lose $20.28 · can win $79.72"
    )


def event(text):
    return candidate(text, exposure(EVENT), book("9@0.19 | 9@0.21"))


@pytest.mark.parametrize(
    ("leg", "claim", "text"),
    [
        (event("buy 100 yes 0.20"), "0.30", "21.1% chance of YES · market 20% · agent claims 30%"),
        (event("buy 100 yes 0.20"), "0.21", "21.1% chance of YES · market 20% · agent claims 21%, too low"),
        (event("buy 100 no 0.80"), "0.9999", "81.1% chance of NO · market 80% · agent claims 99.99%"),
        (event("sell 100 yes 0.20"), "0", "18.9% chance of YES · market 20% · agent claims 0%"),
        (event("sell 100 yes 0.20"), "0.19", "18.9% chance of YES · market 20% · agent claims 19%, too high"),
        (candidate("buy 100 yes 0.20", quoted=None), None, "20% chance of YES · market ?"),
        # The fee is 0.1% each way.
        (candidate("buy 3 yes 50", exposure(PERP), PERP_BOOK), None, "$50.10 after fees in and out"),
        (
            candidate("sell 3 yes 50", exposure(PERP), PERP_BOOK),
            "0.6",
            "$49.90 after fees in and out · agent claims 60% to gain",
        ),
    ],
)
def test_the_agents_claim_stands_beside_the_markets(leg, claim, text):
    assert read(context_wording.break_even(leg, num(claim), is_exit=False).sentence, NOW) == text


def lots(*texts):
    """From "ann 60 yes 0.10", oldest first."""
    parts = enumerate(map(str.split, texts), 1)
    return [
        Lot(n, n, owner, side, D(count), num(*price or [None])) for n, (owner, count, side, *price) in parts
    ]


@pytest.mark.parametrize(
    ("leg", "held", "text"),
    [
        # $20 less $1.12, for 60 that cost $6 and 40 that cost $16.
        (
            event("sell 100 yes 0.20"),
            lots("bob 100 yes 0.90", "ann 60 yes 0.10", "ann 100 yes 0.40"),
            "-$3.12 after its fee, on contracts opened at $0.22",
        ),
        (
            event("sell 100 no 0.80"),
            lots("ann 100 no 0.70"),
            "+$8.88 after its fee, on contracts opened at $0.70",
        ),
        (event("sell 100 no 0.80"), lots("ann 100 no"), "? What these contracts cost is not known"),
        # 6 units that fell $2 each, less $0.30.
        (
            candidate("buy 3 yes 50", exposure(PERP), PERP_BOOK),
            lots("ann -3 yes 52"),
            "+$11.70 after its fee, on contracts opened at $52.00",
        ),
    ],
)
def test_what_an_exit_would_realise(leg, held, text):
    assert read(context_wording.result(leg, "ann", held, NOW).sentence, NOW) == text
