"""The adapter on its stand-in."""

import json
from decimal import Decimal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_server.venues.nord.settings import NordSettings
from signoff_server.venues.nord.venue import connect
from signoff_venue.testing import Harness
from tests.venues.nord.engine import ACCOUNT, ASK, BTC, HOUSE, IOC
from tests.venues.nord.standin import StandIn
from tests.venues.nord.wallet import SOL
from tests.venues.support import Loopback

WALLET = Ed25519PrivateKey.from_private_bytes(bytes([8]) * 32)
SESSION = Ed25519PrivateKey.from_private_bytes(bytes([7]) * 32)


def keypair(key):
    return key.private_bytes_raw() + key.public_key().public_bytes_raw()


class NordHarness(Harness):
    """BTCUSD has 0.01 at each of 49,999 and 50,000, against 50,001 and 50,002."""

    market_ref, missing_ref, count = str(BTC), "99", Decimal("0.0003")
    resting_price, selling_price, crossing_price = Decimal("50000.3"), Decimal(50_000), Decimal(50_001)

    def __init__(self, home):
        self.home, self.nord, self.venue = home, StandIn(WALLET), None
        self.engine, self.clock, self.served = self.nord.engine, self.nord.clock, Loopback(self.nord.app)
        self.changes = {"wallet_key_file": str(home / "wallet.json")}
        for name, key in (("wallet", WALLET), ("session", SESSION)):
            (home / f"{name}.json").write_text(json.dumps(list(keypair(key))))

    @property
    def settings(self):
        alike = {"venue": "nord", "environment": "demo", "account_id": ACCOUNT, "trading": True}
        return alike | {"base_url": self.served.url, "requests_per_s": 1000} | self.changes

    async def restart(self, **changes):
        """Any `changes` take the place of the wallet's key."""
        if self.venue:
            await self.venue.close()
        self.changes = changes or self.changes
        self.venue = connect(NordSettings(**self.settings), self.home, self.clock).venue

    async def use_session(self, life_s):
        self.engine.open_session(SESSION.public_key().public_bytes_raw(), self.engine.now_s + life_s)
        await self.restart(session_key_file=str(self.home / "session.json"))

    def now_ns(self):
        return self.clock()

    async def received(self):
        return len(self.engine.placements)

    async def drop_next_reply(self):
        self.nord.lag()
        self.nord.drop_next_reply()

    async def go_down(self):
        await self.served.stop()

    async def catch_up(self):
        self.nord.catch_up()
        await self.served.start()

    async def fill_resting(self, order):
        left = order.count - order.filled_count
        self.engine.trade_as(HOUSE, BTC, ASK, int(order.limit_price * 10), int(left * 10**5), IOC)

    async def move_cash(self):
        self.nord.wallet.fund(BTC, -0.75)
        self.nord.wallet.transfer(100)
        self.nord.wallet.transfer(-30)
        self.nord.wallet.transfer(5, SOL)
