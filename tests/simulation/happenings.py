"""What may happen at a venue, with no word to Signoff."""

from decimal import Decimal

from signoff_shared.orders import Terms
from tests.simulation.exchange import Send
from tests.simulation.oracle import Trade, of_side

SHAPES = ("wide", "bid only", "ask only", "empty", "missing")


async def move_the_price(world):
    exchange, pit = _trading_pit(world)
    if pit:
        pit.shape = "tight"
        exchange.move(pit.market.ref, pit.tick * world.random.choice((40, 50, 60)))


async def thin_the_book(world):
    if pit := _trading_pit(world)[1]:
        pit.shape = world.random.choice(SHAPES)


async def withdraw_the_quotes(world):
    world.for_a_while(world.some_exchange(), "has_quotes", False)


async def take_the_venue_down(world):
    world.for_a_while(world.some_exchange(), "is_down", True)


async def trade_outside(world):
    exchange, pick = world.some_exchange(), world.random.choice
    market, side = world.some_place(exchange)
    pit, held = exchange.pits[market], exchange.held(market, side)
    sign = pick((1, -1, -1)) if held or not exchange.rules.is_on_chain else 1
    terms = Terms(
        instrument_id=0,
        side=side,
        action="buy" if sign > 0 else "sell",
        count=pick((2, 5, abs(held) or 7)),
        limit_price=of_side(pit.fair, side) + sign * pit.tick * pick((2, 2, 2, -3)),
    )
    exchange.sends.append(Send(exchange, None, market, terms))
    exchange.land(exchange.sends[-1])


async def take_back_a_trade(world):
    """On the chain it fails. With margin, the venue liquidates."""
    exchange = world.some_exchange()
    market, side = world.some_place(exchange)
    if exchange.rules.is_on_chain and (trades := exchange.events(Trade)):
        exchange.fail(world.random.choice(trades[-3:]))
    elif exchange.rules.is_margined and (held := exchange.held(market, side)):
        exchange.liquidate(market, world.random.choice((held, held // 2 or held)))


async def settle_a_market(world):
    exchange, pit = _trading_pit(world)
    if pit and not exchange.rules.is_margined and exchange.events(Trade):
        exchange.end(pit.market.ref, Decimal(world.random.choice((0, 1))))


async def pay(world):
    exchange, pick = world.some_exchange(), world.random.choice
    market, side = world.some_place(exchange)
    if exchange.rules.is_margined and (held := exchange.held(market, side)) and pick((0, 1, 1)):
        exchange.pay("funding", held * Decimal(pick(("0.013", "-0.007"))), market)
    else:
        kind, usd = pick((("rebate", "0.11"), ("deposit", "250"), ("withdrawal", "-70.25")))
        exchange.pay(kind, Decimal(usd), pick((market, None)) if kind == "rebate" else None)


async def pay_unreported(world):
    """Until its books are open, Signoff must take such cash for what the account came with."""
    if world.opened_in_calm:
        amount_usd = Decimal(world.random.choice(("0.03", "-12.50", "40")))
        world.some_exchange().pay("deposit", amount_usd, is_reported=False)


def _trading_pit(world):
    exchange = world.some_exchange()
    pit = exchange.pits[world.some_place(exchange)[0]]
    return exchange, pit if pit.market.state == "trading" else None


# How often each is chosen, before a seed turns some off and others up.
TO_THE_MARKET = {move_the_price: 3, thin_the_book: 1, withdraw_the_quotes: 1, take_the_venue_down: 0.5}
TO_THE_ACCOUNT = {trade_outside: 6, take_back_a_trade: 3, settle_a_market: 0.7, pay: 3, pay_unreported: 0.4}
