"""The books through random days. SIGNOFF_BOOKS_SEEDS=100 runs a hundred of them."""

import os
import random
from collections import Counter
from decimal import Decimal as D

import pytest

from signoff_shared.api.drafts import CloseDraft
from tests.venues.alpaca.bookkeeping import agents, assert_books_agree, assert_rebuild_changes_nothing, trade
from tests.venues.alpaca.listings import AAPL, BTC, ETH
from tests.venues.alpaca.timeline import local, next_session

STEPS = 30
PRICES = {AAPL: 200, BTC: 80_000, ETH: 3000}


class Days:
    """Each owner sells only its own, so its count is the sum of what its fills did to the broker's."""

    def __init__(self, rig, broker, traders, seed):
        self.rig, self.broker, self.traders, self.random = rig, broker, traders, random.Random(seed)
        self.owners, self.moved = {}, Counter()  # both by order
        book = broker.ledger.trade

        def follow(order, *fill):
            before = broker.ledger.qty(order.listing)
            book(order, *fill)
            self.moved[order.id] += broker.ledger.qty(order.listing) - before

        broker.ledger.trade = follow

    def counts(self):
        counts = Counter()
        for order_id, count in self.moved.items():
            counts[self.broker.orders[order_id].symbol, self.owners[order_id]] += count
        return {place: count for place, count in counts.items() if count}

    def part_of(self, count):
        return max(D("1e-9"), round(count * D(self.random.randint(20, 90)) / 100, 9))

    async def place(self, symbol, owner, side, count, *, rests):
        away = D("-0.03") if rests else D("0.012")
        price = round(PRICES[symbol] * (1 + away if side == "buy" else 1 - away), 2)
        if owner:
            tif = "day" if symbol == AAPL else "gtc" if rests else self.random.choice(["gtc", "ioc"])
            await trade(self.traders[owner], side, count, symbol, price, tif=tif)
        else:
            self.broker.place(symbol, side, count, price)
        self.owners[self.broker.last_order.id] = owner

    async def buy(self):
        symbol, owner = self.random.choice([*PRICES, ETH]), self.random.choice([*self.traders, None])
        count = round(D(self.random.randint(2000, 30_000)) / 101 / PRICES[symbol], 9)
        await self.place(symbol, owner, "buy", count, rests=self.random.random() < 0.5)

    def free_holding(self):
        selling = {
            (each.symbol, self.owners[each.id]) for each in self.broker.open_orders() if each.side == "sell"
        }
        free = [(*place, count) for place, count in self.counts().items() if place not in selling]
        return self.random.choice(free) if free else None

    async def sell(self):
        if holding := self.free_holding():
            symbol, owner, count = holding
            await self.rig.catch_up(6)
            await self.place(symbol, owner, "sell", self.part_of(count), rests=self.random.random() < 0.5)

    async def close(self):
        if holding := self.free_holding():
            symbol, owner, _ = holding
            self.rig.clock.advance(6)
            await self.rig.send(CloseDraft(market=symbol, owner=owner or "outside"))
            self.owners[self.broker.last_order.id] = owner
            assert (symbol, owner) not in self.counts()

    async def fill(self):
        if orders := self.broker.open_orders():
            order = self.random.choice(orders)
            self.broker.fill(order.id, self.random.choice([None, self.part_of(order.leaves_qty)]))

    async def move_price(self):
        symbol = self.random.choice(list(PRICES))
        bid = round(PRICES[symbol] * D(self.random.randint(9950, 10_050)) / 10_000, 2)
        self.broker.quote(symbol, bid, bid + D("0.02"))

    async def pay(self):
        if AAPL in self.broker.held() and self.random.random() < 0.5:
            self.broker.dividend(AAPL, "0.26", "0.3")
        else:
            self.broker.deposit(D(self.random.randint(-5000, 5000)) / 100)

    async def next_day(self):
        await self.rig.catch_up(6)
        self.broker.ledger.crypto_tier = self.random.randint(1, 3)
        opens_ns, _ = next_session(next_session(self.rig.clock())[1])
        await self.rig.go_to(f"{local(opens_ns):%Y-%m-%d} 10:00")

    async def restart(self):
        await self.rig.stop()
        for _ in range(2):
            self.rig.clock.advance(self.random.choice([0.01, 300]))
            await self.fill()
        await self.rig.start()
        await self.rig.catch_up(6)

    async def step(self):
        weights = {
            self.buy: 8, self.sell: 3, self.close: 2, self.fill: 6, self.move_price: 2, self.pay: 2,
            self.next_day: 1, self.restart: 1,
        }  # fmt: skip
        await self.random.choices(list(weights), list(weights.values()))[0]()
        self.rig.clock.advance(self.random.choice([0.01, 0.5, 3, 20]))
        if self.random.random() < 0.4:
            await self.rig.tick()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SIGNOFF_BOOKS_SEEDS", 2))))
async def test_the_books_agree_whatever_happens(rig, broker, seed, monkeypatch):
    monkeypatch.setattr("signoff_server.desk.execution.make_room._CONFIRM_PAUSES_S", ())  # time stands still
    days = Days(rig, broker, {each.name: each for each in await agents(rig, "scout", "rover")}, seed)
    for _ in range(STEPS):
        await days.step()
    await days.next_day()

    await assert_books_agree(rig, broker)
    assert await rig.held() == days.counts()
    await assert_rebuild_changes_nothing(rig)
