"""Seeded random trading, with what must always hold checked after every step."""

from collections import Counter, defaultdict
from decimal import Decimal as D
from random import Random

import pytest

from signoff_server.core.valuation import execution, margin_preview
from signoff_server.venues.protocol import Refused
from signoff_shared.codes import Code
from signoff_shared.orders import on_side
from tests.venues.paper.trader import DAY_S, HOUR_S, terms

SPOT_USD, MARGIN_USD = 4000, 3000
STEMS = ("RAIN-NYC", "WEST-PERP", "NORTH-FUT")
STEPS = 250


async def any_market(trader, random):
    [market] = await trader.markets(text=random.choice(STEMS))
    return market


def any_terms(random, market, mark):
    is_event = market.kind == "event"
    side = random.choice(["yes", "no"]) if is_event else "yes"
    away = random.randint(-6, 6) * D("0.005" if is_event else "0.05")
    return terms(
        random.choice(["buy", "sell"]),
        random.randint(1, random.choice([10, 1500 if is_event else 250])),
        on_side(mark, side) + away,
        side,
        tif=random.choice(["gtc", "gtc", "gtc", "ioc", "fok"]),
        post_only=random.random() < 0.1,
        reduce_only=random.random() < 0.15,
        stp_qualifier=random.choice([None, "a", "b"]),
    )


async def place_as_previewed(trader, random):
    venue, market = trader.venue, await any_market(trader, random)
    book, margin = await venue.book(market.ref), await venue.margin()
    order = any_terms(random, market, book.venue_mark)
    preview, foretold = execution(market, order, book), await venue.would_refuse(market, order)
    resting = await venue.open_orders()

    answer = await trader.send(market.ref, order)

    if isinstance(answer, Refused):
        assert answer == foretold
        if answer.code in (Code.FOK_NOT_FILLABLE, Code.POST_ONLY_WOULD_CROSS):
            assert preview.canceled_count == order.count
        return
    assert foretold is None
    assert [(f.price, f.count) for f in answer.fills] == [(f.price, f.count) for f in preview.fills]
    assert sum(fill.fee_usd for fill in answer.fills) == preview.taker_fee_usd
    left = order.count - answer.order.filled_count
    assert (left if answer.order.status == "open" else 0) == preview.resting_count
    if market.margin and not left and resting == await venue.open_orders():  # it may cancel the account's own
        expected, after = margin_preview(market, order, book, margin), await venue.margin()
        assert (after.equity_usd, after.free_usd) == (expected.equity_after_usd, expected.free_after_usd)


async def disturb(trader, random):
    venue, market, roll = trader.venue, await any_market(trader, random), random.random()
    if roll < 0.35:
        trader.wait(random.choice([1, 7, 30, 30, 9 * HOUR_S, DAY_S]))
    elif roll < 0.65:
        pips, cents = random.randint(1, 9999), random.randint(-2000, 7000)
        await venue.move_price(market.ref, D(pips) / 10_000 if market.kind == "event" else D(cents) / 100)
    elif roll < 0.85:
        for order in (await venue.open_orders())[:2]:
            await venue.cancel(order.ref, order.market_ref)
    elif roll < 0.9 and market.kind == "event":
        await venue.resolve_event(market.ref, random.choice(["yes", "no"]))
    else:
        before = await venue.book(market.ref), await venue.margin(), await venue.open_orders()
        await trader.restart()
        venue = trader.venue
        assert (await venue.book(market.ref), await venue.margin(), await venue.open_orders()) == before


async def check_money_is_conserved(trader):
    """Replay every reported fill, payout and funding payment as plain cash. It must come to the balances."""
    venue, held = trader.venue, defaultdict(D)
    cash = {"spot": D(SPOT_USD), "margin": D(MARGIN_USD)}

    def wallet(ref):
        return "spot" if ref.startswith("RAIN") else "margin"

    for fill in await venue.fills(0):
        signed = fill.count if fill.action == "buy" else -fill.count
        held[fill.market_ref, fill.side] += signed
        cash[wallet(fill.market_ref)] -= signed * fill.price + fill.fee_usd
        assert wallet(fill.market_ref) == "margin" or held[fill.market_ref, fill.side] >= 0
    for ended in await venue.settlements(0):
        for side in ("yes", "no"):
            cash[wallet(ended.market_ref)] += held.pop((ended.market_ref, side), 0) * on_side(
                ended.price, side
            )
    payments = await venue.funding_payments(None, since_ns=0, limit=1000, cursor=None)
    cash["margin"] += sum(paid.payment_usd for paid in payments.items)
    for (ref, _), count in held.items():
        if wallet(ref) == "margin":
            cash["margin"] += count * (await venue.book(ref)).venue_mark

    assert {each.wallet: each.total_usd for each in await venue.balances()} == cash
    assert await trader.held() == {key: count for key, count in held.items() if count}


async def check_the_venue_is_sound(trader):
    venue = trader.venue
    for stem in STEMS:
        [market] = await trader.markets(text=stem)
        book = await venue.book(market.ref)
        prices = [level.price for level in (*reversed(book.bids), *book.asks)]
        assert prices == sorted(set(prices)), "the book is crossed or locked"
        assert all(level.count > 0 for level in (*book.bids, *book.asks))

    margin, held, promised = await venue.margin(), await trader.held(), defaultdict(D)
    assert not margin.positions or margin.equity_usd >= margin.maintenance_usd
    assert (await trader.balance("spot")).available_usd >= 0
    for order in await venue.open_orders():
        assert order.filled_count < order.count
        if order.market_ref.startswith("RAIN") and order.action == "sell":
            promised[order.market_ref, order.side] += order.count - order.filled_count
    assert all(count <= held[key] for key, count in promised.items())


def kind_of(fill):
    return "liquidation" if fill.tag == "liquidation" else "maker" if fill.is_maker else "taker"


@pytest.mark.parametrize(("seed", "moves"), [(1, False), (2, False), (3, True)])
async def test_random_trading(open_trader, seed, moves):
    trader = open_trader(seed=seed, moves=moves, spot_usd=SPOT_USD, margin_usd=MARGIN_USD)
    random, seen = Random(seed), Counter()
    for _ in range(STEPS):
        if random.random() < 0.7:
            await place_as_previewed(trader, random)
        else:
            await disturb(trader, random)
        await check_the_venue_is_sound(trader)
        await check_money_is_conserved(trader)
        if (await trader.balance("margin")).total_usd < 100:
            seen.update(kind_of(fill) for fill in await trader.venue.fills(0))
            await trader.venue.reset()

    seen.update(kind_of(fill) for fill in await trader.venue.fills(0))
    assert seen["taker"] > 20 and seen["maker"] > 3 and seen["liquidation"], "the run was too tame to tell"
