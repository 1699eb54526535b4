"""The simulated exchange: one market, at prices that never move. A real venue has an API in its place."""

import sqlite3
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

PRICES = {
    ("yes", "sell"): Decimal("0.60"),
    ("yes", "buy"): Decimal("0.62"),
    ("no", "sell"): Decimal("0.38"),
    ("no", "buy"): Decimal("0.40"),
}
MOST_COUNT = 1000  # of one order


class Declined(Exception):
    """The dealer made no trade."""


class Trade(NamedTuple):
    client_id: str
    side: str
    action: str
    count: int
    limit_price: str
    tif: str
    at_ns: int

    @property
    def price(self) -> Decimal:
        return PRICES[self.side, self.action]

    @property
    def bought(self) -> int:
        return self.count if self.action == "buy" else -self.count


class Dealer:
    """It fills an order whole and at once, or declines it."""

    def __init__(self, path: Path, starting_usd: Decimal, clock: Callable[[], int]) -> None:
        self._file, self._starting_usd, self._clock = sqlite3.connect(path), starting_usd, clock
        self._file.execute(f"CREATE TABLE IF NOT EXISTS trades ({', '.join(Trade._fields)})")

    def trade(self, client_id: str, side: str, action: str, count: int, limit_price: str, tif: str) -> Trade:
        trade = Trade(client_id, side, action, count, limit_price, tif, self._clock())
        if count > MOST_COUNT:
            raise Declined(f"An order is for {MOST_COUNT} at most.")
        if trade.bought * (Decimal(limit_price) - trade.price) < 0:
            raise Declined(f"The price is {trade.price}.")
        if trade.bought * trade.price > self.cash_usd() or self.held()[side] + trade.bought < 0:
            raise Declined("The account does not have that much.")
        with self._file:
            self._file.execute("INSERT INTO trades VALUES (?, ?, ?, ?, ?, ?, ?)", trade)
        return trade

    def trades(self) -> list[Trade]:
        return [Trade(*row) for row in self._file.execute("SELECT * FROM trades ORDER BY rowid")]

    def cash_usd(self) -> Decimal:
        return self._starting_usd - sum(trade.bought * trade.price for trade in self.trades())

    def held(self) -> Counter[str]:
        held: Counter[str] = Counter()
        for trade in self.trades():
            held[trade.side] += trade.bought
        return held

    def close(self) -> None:
        self._file.close()
