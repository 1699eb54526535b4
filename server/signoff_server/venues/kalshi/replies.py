"""Kalshi's replies, under its own names and with only the fields that Signoff uses."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AliasChoices, AwareDatetime, BaseModel, Field

from signoff_server.venues.remote.lenient import OrNone, Rows, list_of

BookSide = Literal["bid", "ask"]
Name = Annotated[str, Field(min_length=1)]
Price = Annotated[Decimal, Field(gt=0, lt=1)]  # Kalshi writes 0 or 1 for no bid, no ask and no trade


class PriceRange(BaseModel):
    start: Decimal
    end: Decimal
    step: Decimal = Field(gt=0)


class Market(BaseModel):
    """One that lacks a term can still be named and valued. `state_of` says whether it can be traded."""

    ticker: Name
    event_ticker: OrNone[Name] = None
    title: OrNone[str] = None
    yes_sub_title: OrNone[str] = None
    status: OrNone[str] = None
    result: OrNone[str] = None
    open_time: OrNone[AwareDatetime] = None
    close_time: OrNone[AwareDatetime] = None
    notional_value_dollars: OrNone[Decimal] = None
    settlement_value_dollars: OrNone[Decimal] = None
    yes_bid_dollars: OrNone[Price] = None
    yes_ask_dollars: OrNone[Price] = None
    last_price_dollars: OrNone[Price] = None
    rules_primary: OrNone[str] = None
    rules_secondary: OrNone[str] = None
    early_close_condition: OrNone[str] = None
    price_ranges: OrNone[list[PriceRange]] = None
    exchange_index: OrNone[int] = None


class OneMarket(BaseModel):
    market: Market | None = None  # absent when the ticker was the name of another route, such as "trades"


class SettlementSource(BaseModel):
    name: str = ""
    url: str = ""


class Event(BaseModel):
    event_ticker: Name
    series_ticker: Name
    title: OrNone[str] = None
    sub_title: OrNone[str] = None
    mutually_exclusive: OrNone[bool] = None
    fee_type_override: str | None = None
    fee_multiplier_override: Decimal | None = None
    settlement_sources: OrNone[list[SettlementSource]] = None


class OneEvent(BaseModel):
    event: OrNone[Event]


class EventWithMarkets(Event):
    markets: Rows[Market] | None = None


class Series(BaseModel):
    fee_type: str
    fee_multiplier: Decimal
    settlement_sources: OrNone[list[SettlementSource]] = None
    contract_terms_url: OrNone[str] = None


class OneSeries(BaseModel):
    series: OrNone[Series]


class Bids(BaseModel):
    """Each is a price and a count."""

    yes_dollars: list[tuple[Decimal, Decimal]] | None = None
    no_dollars: list[tuple[Decimal, Decimal]] | None = None


class Orderbook(BaseModel):
    orderbook_fp: Bids


class NamedOrderbook(Orderbook):
    ticker: str


class TradedPrices(BaseModel):
    """All absent in a period with no trade."""

    open_dollars: Decimal | None = None
    high_dollars: Decimal | None = None
    low_dollars: Decimal | None = None
    close_dollars: Decimal | None = None


class Candlestick(BaseModel):
    end_period_ts: int
    price: TradedPrices
    volume_fp: Decimal


class Trade(BaseModel):
    count_fp: Decimal
    yes_price_dollars: Decimal
    taker_book_side: BookSide
    created_time: AwareDatetime


class ShardStatus(BaseModel):
    exchange_index: int = 0
    exchange_active: bool
    trading_active: bool


class ExchangeStatus(ShardStatus):
    exchange_index_statuses: list[ShardStatus] | None = None


class ShardBalance(BaseModel):
    exchange_index: int
    balance: Decimal  # dollars, though the `balance` beside `balance_dollars` is cents


class Balance(BaseModel):
    balance_dollars: Decimal
    balance_breakdown: OrNone[list[ShardBalance]] = None  # absent for a key that is tied to a subaccount


class SubaccountBalance(ShardBalance):
    subaccount_number: int


class SubaccountBalances(BaseModel):
    subaccount_balances: OrNone[list[SubaccountBalance]]


class Dated(BaseModel):
    created_ts: int


class BankPayment(Dated):
    id: Name
    status: str
    amount_cents: int  # with the fee
    fee_cents: int
    finalized_ts: int | None = None


class SubaccountTransfer(Dated):
    transfer_id: Name
    from_subaccount: int
    to_subaccount: int
    amount_cents: int


class ExchangeTransfer(Dated):
    transfer_id: Name
    source: str  # "event_contract" or "margined", as is `destination`
    destination: str
    amount: Decimal  # dollars
    status: str


class Position(BaseModel):
    ticker: Name
    position_fp: Decimal  # negative: NO
    market_exposure_dollars: OrNone[Decimal] = None


class Directed(BaseModel):
    ticker: Name
    order_id: Name
    book_side: BookSide
    yes_price_dollars: Decimal
    side: OrNone[str] = None  # deprecated, as is `action`
    action: OrNone[str] = None


class Order(Directed):
    client_order_id: str | None = None
    status: OrNone[str] = None
    initial_count_fp: Decimal
    fill_count_fp: Decimal
    remaining_count_fp: Decimal
    created_time: OrNone[AwareDatetime] = None


class OneOrder(BaseModel):
    order: OrNone[Order]


class Fill(Directed):
    fill_id: Name
    count_fp: Decimal
    fee_cost: Decimal
    is_taker: OrNone[bool] = None
    created_time: AwareDatetime = Field(validation_alias=AliasChoices("created_time", "ts"))


class Settlement(BaseModel):
    ticker: Name
    market_result: OrNone[str] = None
    value: OrNone[int] = None  # cents for each YES contract
    yes_count_fp: OrNone[Decimal] = None
    no_count_fp: OrNone[Decimal] = None
    revenue: OrNone[int] = None  # cents
    settled_time: AwareDatetime


class QueuePosition(BaseModel):
    order_id: str
    queue_position_fp: Decimal


class Created(BaseModel):
    order_id: Name
    fill_count: Decimal
    remaining_count: Decimal
    ts_ms: int


class Canceled(BaseModel):
    reduced_by: Decimal


class KeyGrant(BaseModel):
    api_key_id: str
    scopes: list[str]


class ApiKeys(BaseModel):
    api_keys: Rows[KeyGrant]
    api_key_region_expiration_ts: int | None = None


class Bucket(BaseModel):
    refill_rate: int


class Limits(BaseModel):
    read: Bucket
    write: Bucket


Markets = list_of(Market, "markets")
Events = list_of(Event, "events")
EventsWithMarkets = list_of(EventWithMarkets, "events")
Orderbooks = list_of(NamedOrderbook, "orderbooks")
Candlesticks = list_of(Candlestick, "candlesticks")
Trades = list_of(Trade, "trades")
Positions = list_of(Position, "market_positions")
Orders = list_of(Order, "orders")
Fills = list_of(Fill, "fills")
Settlements = list_of(Settlement, "settlements")
QueuePositions = list_of(QueuePosition, "queue_positions")
Deposits, Withdrawals = list_of(BankPayment, "deposits"), list_of(BankPayment, "withdrawals")
SubaccountTransfers = list_of(SubaccountTransfer, "transfers")
ExchangeTransfers = list_of(ExchangeTransfer, "transfers")
