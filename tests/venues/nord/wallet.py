"""The stand-in's money, in doubles. Funding waits on a position until its next trade, as gains do."""

from collections import defaultdict
from dataclasses import dataclass

from tests.venues.nord.engine import ACCOUNT, ASK, HOUSE, IOC, encode, prefixed

FEE_RATES = {"taker": 0.00035, "maker": 0.0001}
USDC, SOL = range(2)


@dataclass
class Held:
    size: float = 0
    price: float = 0
    funding: float = 0


class Wallet:
    def __init__(self, stand_in):
        self.usdc, self.sol, self.held, self.history = 1234.56789, 2, defaultdict(Held), defaultdict(list)
        self._stand_in, self._engine, self._booked = stand_in, stand_in.engine, 0

    def caught_up(self):
        trades = self._stand_in.trades_of_account()
        for market, size, price, role in trades[self._booked :]:
            held = self.held[market]
            closed = max(-abs(size), min(held.size, abs(size))) if held.size * size < 0 else 0
            self.usdc += closed * (price - held.price) + held.funding - FEE_RATES[role] * abs(size) * price
            after = round(held.size + size, 10)
            cost = (held.size - closed) * held.price + (size + closed) * price
            self.held[market] = Held(after, cost / after if after else price)
        self._booked = len(trades)
        return self

    def fund(self, market, pnl):
        self.caught_up().held[market].funding += pnl
        self._engine.tick()
        self._note("funding", fundingRate=0.0001, fundingPnl=pnl, market={"market_id": market})

    def transfer(self, amount, token=USDC):
        self.usdc, self.sol = self.usdc + amount * (token == USDC), self.sol + amount * (token == SOL)
        self._engine.tick()
        kind = "deposit" if amount > 0 else "withdrawal"
        self._note(kind, accountId=ACCOUNT, tokenId=token, amount=abs(amount), balance=self.usdc, fee=1)

    def liquidate(self, market, size, fee):
        """Sells `size` steps of a long position into the book, in an action that is not an order."""
        self._engine.trade_as(ACCOUNT, market, ASK, 1, size, IOC)
        self._engine.log[-1] = (self._engine.clock(), prefixed(encode((1, 0), (33, b""))), bytes(64))
        self.usdc -= fee
        parties = {"liquidatorId": HOUSE, "liquidateeId": ACCOUNT}
        self._note("liquidation", **parties, fee=fee, liquidationKind="place_order", marketId=market)

    def _note(self, kind, **row):
        self.history[kind].append((self._engine.clock(), row | {"actionId": str(len(self._engine.log) - 1)}))
