"""What Polymarket's three APIs answer, as far as Signoff reads it."""

import json
import re
from datetime import datetime
from decimal import ROUND_FLOOR, Decimal
from typing import Annotated, Generic, Literal, NamedTuple, TypeVar

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from signoff_server.venues.remote.lenient import OrNone, Rows
from signoff_shared.clock import SECOND_NS
from signoff_shared.money import ONE, ZERO
from signoff_shared.orders import Action

T = TypeVar("T")

FEE_STEP_USD = Decimal("0.00001")


def whole_condition(text: str) -> str:
    """Protocol v2 spells a condition id with or without its last, zero byte."""
    return text.lower() + "00" if len(text) == 64 else text.lower()


def _with_whole_offset(value: object) -> object:
    """Gamma ends some times in "+00"."""
    return f"{value}:00" if isinstance(value, str) and value.endswith("+00") else value


def _unwrapped(value: object) -> object:
    """Gamma sends its lists as JSON inside a string."""
    return json.loads(value, parse_float=Decimal) if value and isinstance(value, str) else value or []


Condition = Annotated[str, AfterValidator(whole_condition)]
Token = Annotated[str, Field(pattern=r"^[0-9]{1,78}$")]
Hex = Annotated[str, AfterValidator(str.lower)]
Status = Annotated[str, AfterValidator(lambda text: re.sub(r"^(ORDER|TRADE)_STATUS_", "", text.upper()))]
BuyOrSell = Annotated[Action, BeforeValidator(lambda text: str(text).lower())]

Wrapped = Annotated[list[T], BeforeValidator(_unwrapped)]
Blank = BeforeValidator(lambda value: None if value == "" else value)
Tick = Annotated[Decimal, Field(gt=0, lt=1)]
Price = Annotated[Decimal, Field(ge=0, le=1)]


def ns_of(moment: datetime) -> int:
    return int(moment.timestamp()) * SECOND_NS


class NamedToken(NamedTuple):
    """A token as a row of the account's names it."""

    market_ref: str
    token: str
    label: str | None


class Row(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)  # some rows hold the API key


# Gamma


class FeeCurve(Row):
    """A taker pays shares × rate × (p × (1 − p)) ^ exponent."""

    rate: Decimal | None = Field(None, validation_alias=AliasChoices("rate", "r"))
    exponent: Decimal | None = Field(None, validation_alias=AliasChoices("exponent", "e"))

    def fee_usd(self, count: Decimal, price: Decimal) -> Decimal:
        """It is paid in cash, on top of a buy and out of a sale."""
        if not self.rate or not ZERO < price < ONE:
            return ZERO
        variance = (price * (ONE - price)) ** (self.exponent or ZERO)
        return (count * self.rate * variance).quantize(FEE_STEP_USD, ROUND_FLOOR)


NO_FEE = FeeCurve.model_validate({})


class GammaParent(Row):
    """The event that a market names as its own."""

    id: str = Field(coerce_numbers_to_str=True)


class GammaMarket(Row):
    model_config = ConfigDict(alias_generator=to_camel)

    condition_id: Condition = Field(min_length=64)
    slug: str
    question: str
    description: OrNone[str] = None
    resolution_source: OrNone[str] = None
    version: str | None = None
    outcomes: Wrapped[str]
    outcome_prices: Wrapped[Decimal] = []
    clob_token_ids: Wrapped[Token] = []
    position_ids: Wrapped[Token] = []
    active: bool | None = None
    closed: bool | None = None
    closed_time: Annotated[OrNone[datetime], BeforeValidator(_with_whole_offset)] = None
    accepting_orders: bool | None = None
    end_date: OrNone[datetime] = None
    order_price_min_tick_size: Tick
    order_min_size: Decimal | None = None
    fees_enabled: bool | None = None
    fee_schedule: FeeCurve | None = None
    uma_resolution_status: str | None = None
    resolution_status: str | None = None
    events: OrNone[list[GammaParent]] = None  # left out where the market is nested in its event
    neg_risk: OrNone[bool] = None  # at most one market of its group resolves Yes
    neg_risk_group: OrNone[str] = Field(None, alias="negRiskMarketID")


class GammaPage(Row):
    markets: Wrapped[object]  # each is read by itself, so that one odd market hides no other
    next_cursor: str | None = None


class GammaEvent(Row):
    title: OrNone[str] = None
    markets: Wrapped[object] = []


class SearchPaging(Row):
    has_more: bool = Field(False, alias="hasMore")


class SearchPage(Row):
    events: Rows[GammaEvent] = Rows()
    pagination: SearchPaging | None = None


# The CLOB


class ClobToken(Row):
    id: Token = Field(alias="t")
    label: str | None = Field(None, alias="o")


class ClobMarket(Row):
    tokens: list[ClobToken] = Field(alias="t")
    tick: Tick = Field(alias="mts")
    min_count: Decimal | None = Field(None, alias="mos")
    is_neg_risk: bool = Field(False, alias="nr")
    fee_curve: FeeCurve | None = Field(None, alias="fd")


class TokenHome(Row):
    condition_id: Condition


class BookLevel(Row):
    price: Decimal
    size: Decimal


class ClobBook(Row):
    bids: Wrapped[BookLevel]
    asks: Wrapped[BookLevel]
    asset_id: OrNone[Token] = None
    last_trade_price: OrNone[Tick] = None


class Credentials(Row):
    key: str = Field(alias="apiKey", repr=False)
    secret: str = Field(repr=False)
    passphrase: str = Field(repr=False)


class TokenBalance(Row):
    balance: int  # millionths
    allowances: OrNone[dict[Hex, int]] = None


class ClobOrder(Row):
    id: Hex
    status: OrNone[Status] = None
    market: Condition
    asset_id: Token
    side: BuyOrSell
    price: Decimal
    original_size: Decimal
    size_matched: Decimal
    order_type: OrNone[str] = None
    created_at: OrNone[datetime] = None
    outcome: OrNone[str] = None

    @property
    def named(self) -> NamedToken:
        return NamedToken(self.market, self.asset_id, self.outcome)


class MakerPart(Row):
    order_id: Hex
    owner: OrNone[str] = Field(None, repr=False)
    maker_address: Hex
    asset_id: Token
    side: BuyOrSell
    price: Decimal
    matched_amount: Decimal = Field(gt=0)
    outcome: OrNone[str] = None


class ClobTrade(Row):
    """The top level is the taker's, whichever side the account was on."""

    id: str
    status: OrNone[Status] = None
    market: Condition
    trader_side: OrNone[Literal["TAKER", "MAKER"]] = None
    taker_order_id: Hex
    maker_address: Hex  # the taker's wallet
    asset_id: Token
    side: BuyOrSell
    price: Decimal
    size: Decimal = Field(gt=0)
    match_time: datetime
    outcome: OrNone[str] = None
    maker_orders: Rows[MakerPart] = Rows()

    @property
    def named(self) -> list[NamedToken]:
        parts: list[ClobTrade | MakerPart] = [self, *self.maker_orders]
        return [NamedToken(self.market, part.asset_id, part.outcome) for part in parts]


class ClobPage(Row, Generic[T]):
    data: Rows[T]
    next_cursor: str | None = None


class OrderReply(Row):
    model_config = ConfigDict(alias_generator=to_camel)

    success: bool
    order_id: Hex | None = Field(None, alias="orderID")
    status: str | None = None
    making_amount: Annotated[Decimal | None, Blank] = None
    taking_amount: Annotated[Decimal | None, Blank] = None


class CancelReply(Row):
    canceled: Wrapped[Hex]
    not_canceled: dict[Hex, str] | None = None


class ClosedOnly(Row):
    closed_only: bool


# The Data API, and the site


class DataPaging(Row):
    next_cursor: str | None = None


class DataPage(Row, Generic[T]):
    data: Rows[T]
    pagination: DataPaging = DataPaging()


class Holding(Row):
    token_id: Token
    condition_id: Condition
    current_size: Decimal
    avg_price: OrNone[Price] = None
    current_price: OrNone[Price] = None
    redeemable: OrNone[bool] = None  # its market has resolved, whether it won or lost
    outcome: OrNone[str] = None

    @property
    def is_lost(self) -> bool:
        return bool(self.redeemable) and self.current_price == 0

    @property
    def named(self) -> NamedToken:
        return NamedToken(self.condition_id, self.token_id, self.outcome)


class TokenFact(Row):
    token_id: Token
    resolved: bool
    final_price: Price | None = None
    outcome: OrNone[str] = None
    outcome_index: OrNone[int] = None


class Activity(Row):
    type: str
    timestamp: int
    transaction_hash: Hex
    usdc_size: Decimal
    condition_id: OrNone[Condition] = None
    side: OrNone[str] = None
    is_combo: OrNone[bool] = None

    @property
    def at_ns(self) -> int:
        return self.timestamp * SECOND_NS


class PublicTrade(Row):
    token_id: Token
    side: BuyOrSell
    size: Decimal
    price: Decimal
    timestamp: int


class PricePoint(Row):
    timestamp: int
    price: Decimal


class Region(Row):
    blocked: bool
    country: str
