"""What a venue reports, in the one form that every venue is translated to. `ref`s are the venue's own ids."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Generic, Literal, Self, TypeVar

from signoff_shared.orders import Action, MarketKind, OrderStatus, PaymentKind, Side, Terms, TimeInForce

T = TypeVar("T")

Resolution = Literal["1m", "5m", "15m", "1h", "1d"]
RESOLUTION_S: dict[Resolution, int] = {"1m": 60, "5m": 300, "15m": 900, "1h": 3600, "1d": 86400}


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None = None  # stays valid while newer items arrive


@dataclass(frozen=True)
class MarketQuery:
    text: str | None = None  # words in the symbol or title
    kind: MarketKind | None = None
    trading_only: bool = True
    limit: int = 50
    cursor: str | None = None
    is_fragment: bool = False  # `text` is part of the symbols, even if it is also the whole of one

    def matches(self, kind: MarketKind, text: str) -> bool:
        """For a venue that has no search of its own."""
        return self.kind in (None, kind) and all(
            word in text.casefold() for word in (self.text or "").casefold().split()
        )


@dataclass(frozen=True)
class Balance:
    """Each dollar is in one field only, so that together they move by just what was traded and paid."""

    wallet: Literal["spot", "margin"]
    available_usd: Decimal
    held_usd: Decimal
    unredeemed_usd: Decimal = Decimal(0)  # winnings of settled markets, which are not cash until claimed
    unconverted_usd: Decimal | None = None  # in a token that cannot be traded with until it is converted
    has_unpriced_assets: bool = False  # such as collateral for which the venue gives no dollar value

    @property
    def total_usd(self) -> Decimal:
        return self.available_usd + self.held_usd


@dataclass(frozen=True)
class Position:
    market_ref: str
    side: Side
    count: Decimal  # never zero; negative when short
    average_price: Decimal | None  # of `side`
    mark: Decimal | None = None  # of `side`: the venue's own value, for when no book gives one


@dataclass(frozen=True)
class VenueOrder:
    ref: str
    identity: str | None  # `Prepared.identity`, if Signoff placed it
    market_ref: str
    side: Side
    action: Action
    limit_price: Decimal  # of `side`
    tif: TimeInForce
    count: Decimal
    filled_count: Decimal
    status: OrderStatus  # "canceled" may have fills
    created_at_ns: int
    is_replaced: bool = False  # the venue has since given it these terms, as after a split
    has_limit: bool = True  # if not, as with an outside market or stop order, `limit_price` is a likely price
    end_reason: str | None = None  # a sentence, if the venue ended it unasked

    @classmethod
    def placed(cls, terms: Terms, ref: str, identity: str, market_ref: str, at_ns: int) -> Self:
        """An order on these terms, before any of it has filled."""
        trade = terms.side, terms.action, terms.limit_price, terms.tif, terms.count
        return cls(ref, identity, market_ref, *trade, Decimal(0), "open", at_ns)


@dataclass(frozen=True)
class FeeEstimate:
    """What a fee that the venue does not report could be, in dollars or in the coin."""

    as_taker: Decimal  # this and the next are by the account's schedule
    as_maker: Decimal
    least: Decimal  # these two are by any
    most: Decimal


@dataclass(frozen=True)
class Fill:
    ref: str  # unique within the account: it is how a fill is counted once
    order_ref: str | None  # None: the venue traded for the account, as in a liquidation
    market_ref: str
    side: Side
    action: Action
    count: Decimal
    price: Decimal  # of `side`
    fee_usd: Decimal  # negative: a rebate
    is_maker: bool
    at_ns: int
    tag: Literal["normal", "liquidation", "adl"] = "normal"
    has_failed: bool = False  # it matched and then did not settle, so it is taken back
    fee_count: Decimal = Decimal(0)  # the part of a buy's `count` that paid `fee_usd`, and so never came
    # Where the fee is a guess, it is given as a taker's, and the desk corrects it within these.
    coin_estimate: FeeEstimate | None = None  # of `fee_count`
    usd_estimate: FeeEstimate | None = None  # of the part of `fee_usd` that is paid in dollars


@dataclass(frozen=True)
class Settlement:
    """A market ended while the account held it. Every position in it closed at `price`."""

    market_ref: str
    price: Decimal  # of YES: 1 or 0 on an event
    at_ns: int


@dataclass(frozen=True)
class Payment:
    """Cash that moved without a trade or a settlement. Only deposits and withdrawals are not P&L."""

    ref: str  # unique among the account's payments: it is how one is counted once
    kind: PaymentKind
    amount_usd: Decimal  # negative: it left the account
    at_ns: int
    market_ref: str | None = None  # the market whose holders paid or earned it
    # If those are not its holders at `at_ns`: when they held it, or failing that how many the account held.
    held_at_ns: int | None = None
    held_count: Decimal | None = None
    fill_weights: tuple[tuple[str, Decimal], ...] = ()  # the fills that it is a fee on, by `Fill.ref`
    is_canceled: bool = False

    @property
    def is_for_past_trades(self) -> bool:
        return bool(self.held_at_ns or self.held_count or self.fill_weights)


TransferKind = Literal["transfer", "expiry", "exercise"]
UNDERLYING = "underlying"  # the key of an option's `Market.aliases` that has the `ref` of what it delivers


@dataclass(frozen=True)
class Transfer:
    """A position that moved with no order. A "transfer" moves no cash; the others are paid at their price."""

    ref: str  # unique among the account's transfers and fills
    kind: TransferKind
    market_ref: str
    count: Decimal  # negative: they left
    price: Decimal | None  # None: the venue gives none
    at_ns: int
    is_canceled: bool = False


@dataclass(frozen=True)
class Ladder:
    """Every price that the venue takes, ascending."""

    prices: list[Decimal]
    is_current: bool  # else it is the last set known


@dataclass(frozen=True)
class Candle:
    """In YES prices."""

    start_s: int
    open: Decimal
    high: Decimal
    low: Decimal
    close: Decimal
    volume: Decimal | None


@dataclass(frozen=True)
class Trade:
    seq: int
    at_ns: int
    price: Decimal  # of YES
    count: Decimal
    taker_action: Action  # on YES


@dataclass(frozen=True)
class PositionMargin:
    market_ref: str
    count: Decimal
    average_price: Decimal
    mark: Decimal
    unrealised_usd: Decimal
    initial_usd: Decimal
    maintenance_usd: Decimal


@dataclass(frozen=True)
class MarginState:
    equity_usd: Decimal
    initial_usd: Decimal  # held for positions and resting orders
    maintenance_usd: Decimal
    free_usd: Decimal
    withdrawable_usd: Decimal
    reserved_funding_usd: Decimal
    positions: list[PositionMargin]
    # By market, where the venue says: the contracts that resting buys, and resting sells, hold margin for.
    resting: dict[str, dict[Action, Decimal]] = field(default_factory=dict)


@dataclass(frozen=True)
class Statement:
    """An account in the venue's own terms, where those do not add up to a `MarginState`."""

    account_ref: str
    token_amounts: dict[str, Decimal]
    risk: dict[str, Decimal | bool | None]
    funding_pnl_usd: dict[str, Decimal | None]  # by market


@dataclass(frozen=True)
class Session:
    """A key that the account's owner has authorised to trade for a while."""

    owner: str
    account_ref: str
    ref: str | None  # None, as are the three below: there is none now
    public_key: str | None
    expires_at_ns: int | None
    renewable_until_ns: int | None
    problem: str | None  # why an order could not be signed now


@dataclass(frozen=True)
class FundingRate:
    """For one interval. Positive: longs pay."""

    boundary_ns: int
    rate: Decimal
    premium: Decimal
    interest: Decimal
    skipped: bool


@dataclass(frozen=True)
class FundingPayment:
    seq: int
    boundary_ns: int
    market_ref: str
    rate: Decimal
    position: Decimal
    mark: Decimal
    notional_usd: Decimal
    payment_usd: Decimal  # negative: the account paid
    dollar_capped: bool


@dataclass(frozen=True)
class FundingTotals:
    """For one perpetual that the account holds or was ever paid on."""

    market_ref: str
    net_24h_usd: Decimal
    net_7d_usd: Decimal
    net_all_usd: Decimal
    boundaries: int
    last_payment: FundingPayment | None
    position: Decimal
    mark: Decimal
    last_rate: Decimal | None
    predicted_next_usd: Decimal | None  # the last rate, on today's position
    next_boundary_ns: int


@dataclass(frozen=True)
class OpenInterest:
    market_ref: str
    contracts: Decimal
    notional_usd: Decimal


@dataclass(frozen=True)
class Observation:
    usd_per_mwh: Decimal
    observed_at_ns: int
    stale: bool


@dataclass(frozen=True)
class PowerPrice:
    point: str
    lmp: Observation | None  # 5-minute
    spp: Observation | None  # 15-minute
    perp_ref: str | None


@dataclass(frozen=True)
class VenueStatus:
    failing: list[str]  # empty when healthy
    books_two_sided: bool | None = None
    last_trade_at_ns: int | None = None
    disk_used_pct: int | None = None
    engine_seq: int | None = None  # grows with every change at the venue
