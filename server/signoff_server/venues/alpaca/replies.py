"""The parts of Alpaca's replies that Signoff reads. A status or a type is text, since new ones appear."""

from datetime import date, time
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AliasChoices, AwareDatetime, BaseModel, Field, StringConstraints

from signoff_server.venues.remote.lenient import OrNone, Rows
from signoff_shared.money import ZERO

STOCK, COIN, OPTION = "us_equity", "crypto", "us_option"
Name = Annotated[str, StringConstraints(min_length=1)]
Step = Annotated[Decimal, Field(gt=0)]

# Any other status, known or new, may still fill.
_ENDED = ("filled", "canceled", "expired", "rejected", "replaced")


class Account(BaseModel):
    status: str
    cash: Decimal
    currency: OrNone[str] = None
    non_marginable_buying_power: OrNone[Decimal] = None
    pending_reg_taf_fees: OrNone[Decimal] = None
    crypto_status: OrNone[str] = None
    crypto_tier: OrNone[int] = None
    multiplier: OrNone[Decimal] = None
    shorting_enabled: OrNone[bool] = None
    account_blocked: OrNone[bool] = None
    trading_blocked: OrNone[bool] = None
    trade_suspended_by_user: OrNone[bool] = None


class Configuration(BaseModel):
    no_shorting: OrNone[bool] = None
    fractional_trading: OrNone[bool] = None


class Asset(BaseModel):
    symbol: Name
    asset_class: str = Field(validation_alias=AliasChoices("class", "asset_class"))
    name: OrNone[str] = None
    exchange: OrNone[str] = None
    status: str = "inactive"
    tradable: bool = False
    fractionable: bool = False
    min_trade_increment: OrNone[Step] = None
    price_increment: OrNone[Step] = None


class Position(BaseModel):
    symbol: Name
    asset_class: str = ""
    qty: Decimal
    side: Literal["long", "short"]
    qty_available: OrNone[Decimal] = None
    avg_entry_price: OrNone[Decimal] = None
    current_price: OrNone[Decimal] = None
    cost_basis: OrNone[Decimal] = None
    market_value: OrNone[Decimal] = None


class Order(BaseModel):
    id: Name
    client_order_id: OrNone[str] = None
    symbol: OrNone[str] = None  # a multi-leg order has none, and no side: its legs do
    side: OrNone[Literal["buy", "sell"]] = None
    asset_class: OrNone[str] = None
    status: str = ""
    time_in_force: OrNone[str] = None
    qty: OrNone[Decimal] = None  # None on an order for an amount of dollars, `notional`
    notional: OrNone[Decimal] = None
    filled_qty: Decimal = ZERO
    filled_avg_price: OrNone[Decimal] = None
    limit_price: OrNone[Decimal] = None
    stop_price: OrNone[Decimal] = None
    created_at: OrNone[AwareDatetime] = None
    submitted_at: OrNone[AwareDatetime] = None
    updated_at: OrNone[AwareDatetime] = None
    replaces: OrNone[Name] = None
    replaced_by: OrNone[Name] = None
    legs: OrNone[list["Order"]] = None

    @property
    def has_ended(self) -> bool:
        return self.status in _ENDED


class Day(BaseModel):
    """In New York's time."""

    date: date
    open: time
    close: time


class MarketClock(BaseModel):
    timestamp: AwareDatetime
    is_open: bool
    next_close: AwareDatetime


class Quote(BaseModel):
    """A price of 0 is no quote."""

    t: AwareDatetime
    bid: Decimal = Field(ZERO, alias="bp")
    bid_size: Decimal = Field(ZERO, alias="bs")
    ask: Decimal = Field(ZERO, alias="ap")
    ask_size: Decimal = Field(ZERO, alias="as")


class Trade(BaseModel):
    t: AwareDatetime
    price: Step = Field(alias="p")


class Snapshot(BaseModel):
    quote: OrNone[Quote] = Field(None, alias="latestQuote")
    trade: OrNone[Trade] = Field(None, alias="latestTrade")


class CoinSnapshots(BaseModel):
    snapshots: dict[str, OrNone[Snapshot]]


class Level(BaseModel):
    price: Decimal = Field(alias="p")
    size: Decimal = Field(alias="s")


class CoinBook(BaseModel):
    t: AwareDatetime
    bids: Rows[Level] = Field(alias="b")
    asks: Rows[Level] = Field(alias="a")


class CoinBooks(BaseModel):
    orderbooks: dict[str, OrNone[CoinBook]]


class Bar(BaseModel):
    t: AwareDatetime
    open: Decimal = Field(alias="o")
    high: Decimal = Field(alias="h")
    low: Decimal = Field(alias="l")
    close: Decimal = Field(alias="c")
    volume: OrNone[Decimal] = Field(None, alias="v")


class Bars(BaseModel):
    bars: dict[str, Rows[Bar]] | None
    next_page_token: str | None = None
