"""What Sphinx's tools answer, in its own names and units.

Its reference describes some fields without naming them. Those are marked "assumed" here. A row that lacks one
that is required is set aside, and never filled in.
"""

from datetime import date
from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, Field, model_validator

from signoff_server.venues.remote.lenient import OrNone, Rows, list_of
from signoff_shared.orders import Action, MarketKind, Side, TimeInForce


class Failure(BaseModel):
    error: str
    code: str
    status: int | None = None


class MarketRow(BaseModel):
    instrument_id: int
    symbol: str
    display_name: str | None = None
    kind: MarketKind = Field(alias="class")
    state: str
    unit: str | None = None
    contract_size: Decimal = Field(gt=0)
    expiry_date: date | None = None
    price_feed_id: str | int | None = None
    manifest_hash: str | None = None
    maker_fee_rate_bps: Decimal
    taker_fee_rate_bps: Decimal
    criterion: str | None = None
    closes_at_ns: int | None = None


class PriceSteps(BaseModel):
    min_pips: int
    max_pips: int
    step_pips: int = Field(gt=0)


class Spec(BaseModel):
    """A perp or a future needs the first three. All but the first are assumed."""

    tick_size_uusdc: int | None = Field(None, ge=0)
    initial_margin_bps: Decimal | None = None
    maintenance_margin_bps: Decimal | None = None
    price_band_bps: Decimal | None = None
    price_ranges: list[PriceSteps] | None = None
    fee_model: str | None = None


class OneMarket(BaseModel):
    market: MarketRow
    contract_spec: Spec | None = None


class Level(BaseModel):
    price_pips: int
    count: Decimal


class Orderbook(BaseModel):
    yes_bids: list[Level] | None
    no_bids: list[Level] | None = None
    yes_asks: list[Level] | None = None


class Bar(BaseModel):
    t: int
    o: int
    h: int
    low: int = Field(alias="l")
    c: int
    v: Decimal | None = None


class Trade(BaseModel):
    event_seq: int
    ts_ns: int
    price_pips: int
    count: Decimal
    taker_side: Literal["yes", "no", "buy", "sell"]  # its values are assumed


class Boundary(BaseModel):
    boundary_ns: int
    rate_fp8: int
    premium_fp8: int
    interest_fp8: int
    skipped: bool


class InterestRow(BaseModel):
    instrument_id: int
    open_interest_contracts: Decimal
    open_interest_uusdc: int


class Observed(BaseModel):
    value_uusdc: int
    observed_at_ns: int
    stale: bool


class Point(BaseModel):
    point: str  # assumed
    lmp: Observed | None
    spp: Observed | None
    instrument_id: int | None = None


class Health(BaseModel):
    status: str
    books_two_sided: bool | None = None
    last_fill_age_s: Decimal | None = None
    disk_used_pct: Decimal | None = None
    failing: list[str] | None = None  # assumed


class VenueStatus(BaseModel):
    venue: Health


class Balance(BaseModel):
    sub_account_id: int  # assumed
    held: int
    available: int


class Position(BaseModel):
    instrument_id: int
    signed_qty: Decimal | None = None
    yes_position: Decimal | None = None
    no_position: Decimal | None = None
    avg_price_pips: OrNone[Decimal] = None  # assumed, as are the two below
    yes_avg_price_pips: OrNone[Decimal] = None
    no_avg_price_pips: OrNone[Decimal] = None

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        if self.signed_qty is None and self.yes_position is None and self.no_position is None:
            raise ValueError("it has no size")
        return self


class OpenOrder(BaseModel):
    order_id: int
    instrument_id: int
    api_side: Side
    action: Action
    tif: OrNone[TimeInForce] = None
    price_pips: int
    remaining: Decimal  # assumed to be the one field that has this word in its name

    @model_validator(mode="before")
    @classmethod
    def _find_remaining(cls, row: Any) -> Any:
        names = [name for name in row if "remaining" in name] if isinstance(row, dict) else []
        return row | {"remaining": row[names[0]]} if len(names) == 1 else row


class Fill(BaseModel):
    your_side: Literal["maker", "taker"]
    your_action: Action
    price_pips: int
    count: Decimal
    fee_uusdc: int
    tag: OrNone[Literal["normal", "liquidation", "adl"]] = None
    # These are assumed, after the names that Sphinx's trades and orders use.
    fill_id: int | str = Field(validation_alias=AliasChoices("fill_id", "event_seq"))
    order_id: int | None
    instrument_id: int
    api_side: Side
    ts_ns: int


class PositionMargin(BaseModel):
    """All assumed."""

    instrument_id: int
    signed_qty: Decimal
    avg_price_pips: Decimal
    mark_pips: Decimal
    unrealized_pnl: int
    im_held: int
    mm_required: int


class Margin(BaseModel):
    equity: int
    im_held: int
    mm_required: int
    free_collateral: int
    margin_withdrawable: int
    reserved_funding: int
    positions: Rows[PositionMargin]


class Payment(BaseModel):
    event_seq: int
    boundary_ns: int
    instrument_id: int
    rate_fp8: int
    position_qty: Decimal
    mark_ticks: int
    notional_uusdc: int
    payment_uusdc: int
    dollar_capped: bool


class PerpSummary(BaseModel):
    instrument_id: int  # assumed
    net_uusdc_24h: int
    net_uusdc_7d: int
    net_uusdc_all: int
    boundaries: int
    position_qty_now: Decimal
    mark_uusdc: int
    last_rate_fp8: int | None = None
    predicted_next_uusdc: int | None = None
    next_boundary_ns: int


class Scope(BaseModel):
    approval_mode: str | None
    max_order_notional_uusdc: int | None = None
    max_daily_notional_uusdc: int | None = None


class Limits(BaseModel):
    scope: Scope


class Deadman(BaseModel):
    armed: bool


class Staged(BaseModel):
    would_reject: Any  # its shape is not given
    confirm_token: str | None = None


class Placed(BaseModel):
    status: str
    order_id: int | None = None
    filled_count: Decimal | None = None
    reject_reason: str | None = None
    pending_id: int | str | None = None


class Canceled(BaseModel):
    status: Literal["canceled"]


Markets = list_of(MarketRow, "markets", "next_cursor")
Candles = list_of(Bar, "bars")
Trades = list_of(Trade, "trades", "next_cursor")
Funding = list_of(Boundary, "funding", "next_cursor")
OpenInterest = list_of(InterestRow, "rows")
ErcotPrices = list_of(Point, "points")
Snapshot = list_of(Balance, "balances")
Positions = list_of(Position, "positions", "next_cursor")
OpenOrders = list_of(OpenOrder, "orders", "next_cursor")
Fills = list_of(Fill, "fills", "next_cursor")
Payments = list_of(Payment, "payments", "next_cursor")
FundingSummary = list_of(PerpSummary, "instruments")
