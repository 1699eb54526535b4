"""Nord's JSON, as far as Signoff reads it. Ids come as numbers or as strings."""

from decimal import Context, Decimal
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    AwareDatetime,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
)
from pydantic.alias_generators import to_camel

from signoff_server.venues.remote.lenient import OrNone, Rows

T = TypeVar("T")

# Amounts have been doubles, whose digits past the fifteenth are noise: 0.30000000000000004.
Amount = Annotated[Decimal, AfterValidator(Context(prec=15).normalize)]
Decimals = Annotated[int, Field(ge=0, le=18)]
BookSide = Literal["bid", "ask"]


class Row(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class Paged(Row, Generic[T]):
    items: Rows[T]
    next_start_inclusive: int | str | None = None


class MarketRow(Row):
    market_id: int
    symbol: str
    price_decimals: Decimals
    size_decimals: Decimals
    imf: Amount
    mmf: Amount
    mode: str | None = None
    regime: str | None = None


class Token(Row):
    token_id: int
    symbol: str


class Info(Row):
    markets: Rows[MarketRow]
    tokens: OrNone[Rows[Token]] = None


class RfqRow(Row):
    physical_time: AwareDatetime | None = None
    sampled_bid_price: Amount | None = None
    sampled_ask_price: Amount | None = None
    index_price_at_sample_time: Amount | None = None


class Live(Row):
    index_price: Amount | None = None
    frozen: bool | None = None
    rfq: OrNone[RfqRow] = None


class Orderbook(Row):
    bids: list[tuple[Amount, Amount]] | None
    asks: list[tuple[Amount, Amount]] | None


class SessionRow(Row):
    pubkey: str
    expiry: AwareDatetime
    refresh_deadline: AwareDatetime | None = None


class User(Row):
    account_ids: list[int]
    sessions: dict[int, SessionRow]


class OpenOrder(Row):
    order_id: int
    market_id: int
    side: BookSide
    size: Amount  # what is left
    price: Amount
    original_order_size: Amount
    client_order_id: int | None = None


class Perp(Row):
    base_size: Amount
    is_long: bool
    price: OrNone[Amount] = None
    funding_payment_pnl: OrNone[Amount] = None  # not yet in the balance


class PositionRow(Row):
    market_id: int
    perp: Perp | None = None


class TokenRow(Row):
    token: str
    amount: Amount


class Margins(Row):
    """In dollars, though most are named for the fractions that they give when divided by `pon`."""

    omf: OrNone[Amount] = None
    mf: OrNone[Amount] = None
    imf: OrNone[Amount] = None
    cmf: OrNone[Amount] = None
    mmf: OrNone[Amount] = None
    pon: OrNone[Amount] = None
    pn: OrNone[Amount] = None
    bankruptcy: OrNone[bool] = None


class AccountRow(Row):
    orders: Rows[OpenOrder]
    positions: Rows[PositionRow]
    balances: Rows[TokenRow]
    margins: Margins


class PastOrder(Row):
    order_id: int
    trader_id: int
    market_id: int
    side: BookSide
    fill_mode: str
    placed_price: Amount
    placed_size: Amount
    original_size_limit: Amount | None = None
    filled_size: Amount | None = None
    added_at: AwareDatetime
    finalization_reason: str | None = None  # an open set: Filled, Canceled, Taken, expired
    client_order_id: int | None = None


class TradeRow(Row):
    trade_id: int
    action_id: int
    order_id: int  # the maker's
    market_id: int
    taker_side: BookSide
    price: Amount
    base_size: Amount
    time: AwareDatetime
    taker_fee: Amount | None = None
    maker_fee: Amount | None = None


class Bars(Row):
    """In TradingView's form: a status, and a list each of times, prices and volumes."""

    s: str
    t: list[int] = []
    o: list[Amount] = []
    h: list[Amount] = []
    l: list[Amount] = []  # noqa: E741
    c: list[Amount] = []
    v: list[Amount] | None = None


class FundingRow(Row):
    time: AwareDatetime
    funding_pnl: Amount  # negative: the account paid
    market_id: int = Field(validation_alias=AliasChoices("marketId", AliasPath("market", "market_id")))


class TransferRow(Row):
    """A deposit or a withdrawal. A withdrawal's fee comes out of its amount."""

    time: AwareDatetime
    action_id: int
    token_id: int
    amount: Amount


class LiquidationRow(Row):
    time: AwareDatetime
    action_id: int
    liquidatee_id: int
    fee: Amount
    market_id: int | None = None


class LogRow(Row):
    action_id: int
    physical_time: AwareDatetime
    payload: Base64Bytes
