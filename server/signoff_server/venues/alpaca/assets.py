"""Alpaca's assets, by symbol and as lists. They change seldom, so an old copy serves through an outage."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Generic, TypeVar

import httpx

from signoff_server.venues.alpaca.api import Api, segment
from signoff_server.venues.alpaca.replies import COIN, OPTION, STOCK, Asset
from signoff_server.venues.remote.cache import Cache
from signoff_server.venues.remote.lenient import Rows
from signoff_shared.clock import HOUR_NS, MINUTE_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.text import clip

T = TypeVar("T")

# The root, the day of expiry, call or put, and the strike in thousandths of a dollar.
OPTION_SYMBOL = re.compile(r"([A-Z][A-Z0-9.]{0,5})(\d\d)(\d\d)(\d\d)([CP])(\d{8})")
_SYMBOL = re.compile(r"[A-Z0-9][A-Z0-9._-]{0,30}(/[A-Z0-9]{1,10})?")
_WAITS_FOR_NEWER_S = 2
_MOST_READ_SINGLY = 12  # in a minute. For more, one read of the list costs less of the rate limit.


class Kept(Generic[T]):
    """One slow read. It outlives a caller that gives up, and its last value stands in for a late one."""

    def __init__(self, read: Callable[[], Awaitable[T]], life_ns: int, clock: Clock) -> None:
        self._read, self._life_ns, self._clock = read, life_ns, clock
        self._value: T | None = None
        self._due_at_ns = 0
        self._reading: asyncio.Task[T] | None = None

    @property
    def fresh(self) -> T | None:
        return self._value if 0 < self._due_at_ns - self._clock() <= self._life_ns else None

    async def get(self) -> T:
        if (value := self.fresh) is not None:
            return value
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._renew())
            self._reading.add_done_callback(lambda done: done.cancelled() or done.exception())
        if self._value is None:
            return await asyncio.shield(self._reading)
        await asyncio.wait([self._reading], timeout=_WAITS_FOR_NEWER_S)
        return self._value

    async def _renew(self) -> T:
        try:
            self._value, life_ns = await self._read(), self._life_ns
        except Refusal:
            if self._value is None:
                raise
            life_ns = MINUTE_NS
        self._due_at_ns = self._clock() + life_ns
        return self._value


class Assets:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api, self._clock = api, clock
        self.stocks = Kept(partial(self._read_list, STOCK, "active"), HOUR_NS, clock)
        self.coins = Kept(partial(self._read_list, COIN, None), HOUR_NS, clock)
        self._singles = Cache[list[Asset]](clock, HOUR_NS, most=2000)  # empty: Alpaca has none
        self._single_reads_ns: list[int] = []
        self._in_account: dict[str, str] = {}  # the class of each symbol in the account's own records

    async def ref_of(self, symbol: str, asset_class: str | None = None) -> str:
        """For a symbol in the account's records. Orders say BTC/USD, and positions and fees say BTCUSD."""
        if "/" not in symbol and (asset_class == COIN or (not asset_class and _may_be_pair(symbol))):
            if pair := await self._pair_spelt(symbol):
                symbol, asset_class = pair, COIN
            elif asset_class == COIN and symbol.endswith("USD"):  # no longer listed
                symbol = f"{symbol.removesuffix('USD')}/USD"
        self._in_account[symbol] = asset_class or self._in_account.get(symbol) or ""
        return symbol

    async def get(self, symbol: str) -> Asset:
        """Whatever the account holds or has ordered is an asset, even if Alpaca no longer lists it."""
        if OPTION_SYMBOL.fullmatch(symbol):
            return Asset(symbol=symbol, asset_class=OPTION)
        if _SYMBOL.fullmatch(symbol) and (asset := await self._find(symbol)):
            return asset
        if symbol in self._in_account:
            asset_class = self._in_account[symbol] or (COIN if "/" in symbol else STOCK)
            return Asset(symbol=symbol, asset_class=asset_class)
        hint = "A stock goes by its ticker, such as AAPL, and a coin by its pair, such as BTC/USD."
        raise Refusal(Code.NOT_FOUND, f"Alpaca has no asset {clip(symbol, 40)}.", hint=hint)

    async def _find(self, symbol: str) -> Asset | None:
        if "/" in symbol:
            return (await self.coins.get()).get(symbol)
        if (stocks := self.stocks.fresh) and symbol in stocks:
            return stocks[symbol]
        if _may_be_pair(symbol) and (pair := await self._pair_spelt(symbol)):
            return (await self.coins.get())[pair]
        found = await self._singles.get_or_read(symbol, partial(self._read_one, symbol))
        return found[0] if found else None

    async def _pair_spelt(self, symbol: str) -> str | None:
        return next((pair for pair in await self.coins.get() if pair.replace("/", "") == symbol), None)

    async def _read_one(self, symbol: str) -> list[Asset]:
        now_ns = self._clock()
        self._single_reads_ns = [at for at in self._single_reads_ns if now_ns - at < MINUTE_NS] + [now_ns]
        if len(self._single_reads_ns) > _MOST_READ_SINGLY and symbol in (stocks := await self.stocks.get()):
            return [stocks[symbol]]
        response = await self._api.trading.fetch(f"/v2/assets/{segment(symbol)}")
        if response.status_code in (httpx.codes.NOT_FOUND, httpx.codes.UNPROCESSABLE_ENTITY):
            return []
        return [self._api.trading.parse(Asset, response)]

    async def _read_list(self, asset_class: str, status: str | None) -> dict[str, Asset]:
        rows = await self._api.trading.read(Rows[Asset], "/v2/assets", asset_class=asset_class, status=status)
        # A symbol may be listed twice, and then the one that trades stands.
        return {asset.symbol: asset for asset in sorted(rows, key=lambda asset: asset.tradable)}


def _may_be_pair(symbol: str) -> bool:
    return symbol[1:].endswith(("USD", "USDT", "USDC", "BTC"))
