"""What the operator API shows. Amounts are dollars, and `None` is unknown.

Symbols, titles, rationales, reasons, problems and summaries may hold agent or venue text.
"""

from decimal import Decimal
from typing import Literal

from signoff_shared.api.sentences import Fact, Phrase, Sentence
from signoff_shared.journal import Entry, Head
from signoff_shared.model import View
from signoff_shared.money import ZERO, Exact, quantity, usd, usd_price
from signoff_shared.orders import (
    Action,
    MarketKind,
    Mode,
    OrderStatus,
    OrderType,
    Purpose,
    Side,
    State,
    Terms,
    TimeInForce,
    in_units,
)
from signoff_shared.policy import AccountLimits, AgentPolicy, DeskLimits, HaltLevel, Scope, TradingState

FillTag = Literal["normal", "liquidation", "adl", "settlement", "reversal"]
# The middle of a tight book, the last trade, the bid or ask that an older mark lay beyond, or the venue's.
MarkSource = Literal["book", "trade", "quote", "venue"]
# "unwatched": it could not fire just now. "asleep": its market is shut.
# "failed": it has ended, and left contracts open.
StopState = Literal["armed", "asleep", "suspended", "unwatched", "fired", "failed"]


class Range(View):
    """An amount that is known only within bounds, because something has no price. `None`: no bound."""

    low_usd: Exact | None
    high_usd: Exact | None

    def text(self, *, signed: bool = False) -> str:
        """Such as "$997.55", "$990.00 to $1,000.00" or "at least $990.00"."""
        low, high = (usd(end, signed=signed) for end in (self.low_usd, self.high_usd))
        if low == high:
            return low
        if self.low_usd is None or self.high_usd is None:
            return f"at most {high}" if self.low_usd is None else f"at least {low}"
        return f"{low} to {high}"

    @property
    def as_loss(self) -> "Range":
        """Of a P&L. A gain is a loss of nothing."""
        ends = (self.high_usd, self.low_usd)
        least_usd, most_usd = (None if end is None else max(-end, ZERO) for end in ends)
        return Range(low_usd=least_usd, high_usd=most_usd)


class Health(View):
    version: str
    server_id: str
    now_ns: int


class Pulse(View):
    """Sent every second on the event stream: the server's clock, and how far its journal goes."""

    now_ns: int
    head: Head


class OperatorView(View):
    name: str
    public_key: str | None  # a watch-only operator has none
    revoked: bool
    created_at_ns: int


class Session(Health):
    operator: OperatorView
    head: Head


class InstrumentView(View):
    instrument_id: int
    symbol: str
    title: str
    kind: MarketKind
    tick: Exact
    simulated: bool
    unit: str | None = None  # on spot: "share", or the coin, such as "BTC"

    def side_word(self, side: Side) -> str:
        return f" {side.upper()}" if self.kind == "event" else ""

    def amount(self, count: Decimal | None, side: Side = "yes") -> str:
        """Such as "40 YES", "10 shares", "0.0002 BTC", or "2.5" on margin."""
        return in_units(count, self.unit) if self.unit else quantity(count) + self.side_word(side)

    def holding(self, side: Side, count: Decimal | None) -> str:
        """Such as "40 YES", "10 shares" or "5 short"."""
        if self.kind == "event" or not count or (self.kind == "spot" and count > 0):
            return self.amount(count, side)
        return f"{self.amount(abs(count), side)} {'short' if count < 0 else 'long'}"

    def trade(self, action: Action, count: Decimal, side: Side, price: Decimal) -> Sentence:
        return [_action(action), Phrase(f" {self.amount(count, side)} at {usd_price(price)}")]


def _action(action: Action) -> Phrase:
    return Phrase(action.upper(), "good.strong" if action == "buy" else "bad.strong")


class OrderWarning(View):
    name: str  # stable; an approval acknowledges it by this
    text: str  # computed by the server, and free of agent and venue text
    is_grave: bool = False  # no rule passes an order that has one


class OrderView(View):
    order_id: int
    account: str
    agent: str | None  # None: placed outside Signoff
    request_id: int | None
    instrument: InstrumentView
    side: Side
    action: Action
    limit_price: Exact
    order_type: OrderType
    tif: TimeInForce
    count: Exact
    filled_count: Exact
    resting_count: Exact
    status: OrderStatus
    cancel_reason: str | None  # set once a cancel is wanted; Signoff tries until the venue confirms
    cancel_problem: str | None  # why the last try failed
    created_at_ns: int
    waits: str | None = None  # "waits for the open, …", while its market is shut; only on the overview


class FillView(View):
    fill_id: int
    order_id: int | None
    account: str
    agent: str | None
    instrument: InstrumentView
    side: Side
    action: Action
    count: Exact
    price: Exact
    fee_usd: Exact
    fee_count: Exact  # the part of a buy's `count` that paid its fee
    realised_usd: Exact  # before the fee
    is_maker: bool
    tag: FillTag
    at_ns: int


class LegView(View):
    instrument: InstrumentView
    terms: Terms  # as asked
    approved_count: Exact | None
    approved_price: Exact | None  # set only if an operator improved on the limit
    notional_usd: Exact  # of the approved count, once there is one
    state: State
    refusal_code: str | None
    refusal: str | None
    order: OrderView | None
    sent_at_ns: int | None
    answered_at_ns: int | None

    @property
    def approved_terms(self) -> Terms:
        """As asked, until an operator changes them."""
        return self.terms.as_approved(self.approved_count, self.approved_price)

    def headline(self, count: Decimal, limit_price: Decimal | None = None) -> Sentence:
        """Every term if it is approved so, and how that differs from what was asked."""
        terms = self.terms.as_approved(count, limit_price)
        _, rest = terms.headline(self.instrument).split(" ", 1)
        asked = [f"of {quantity(self.terms.count)}"] * (terms.count != self.terms.count)
        asked += [f"at {usd_price(self.terms.limit_price)}"] * (terms.limit_price != self.terms.limit_price)
        changed = [Phrase(f" ({' '.join(asked)} asked)", "warn")] * bool(asked)
        return [_action(terms.action), Phrase(f" {rest}", "text.strong"), *changed]


class RequestView(View):
    pending_id: int
    digest: str
    state: State
    agent: str  # who asked: an agent, or "operator:NAME"
    purpose: Purpose
    owner: str | None  # whose contracts a close is for; "" is outside, and None is anyone's
    account: str
    mode: Mode
    legs: list[LegView]
    notional_usd: Exact
    client_order_id: str | None
    rationale: str | None
    created_at_ns: int
    expires_at_ns: int
    approved_by: list[str]  # operators, so far
    decided_by: str | None  # a journal actor
    decided_at_ns: int | None
    reason: str | None
    outcome: str  # what came of it, in a few words: "filled 250, 150 resting"
    warnings: list[OrderWarning] = []  # only on the overview's waiting requests


class DeadmanView(View):
    armed: bool
    ttl_ms: int
    expires_at_ns: int | None
    fired_count: int
    last_fired_at_ns: int | None
    tripped: bool  # it fired, and has not been armed since


class Usage(View):
    """Of a daily cap. Waiting, sending and unknown requests reserve; accepted ones use."""

    used_usd: Exact
    reserved_usd: Exact

    @property
    def taken_usd(self) -> Decimal:
        """All that counts against the cap."""
        return self.used_usd + self.reserved_usd


class AgentView(View):
    name: str
    account: str
    more_accounts: list[str]
    mode: Mode | None  # None: config.toml no longer has the account
    toolset: str
    policy: AgentPolicy
    revoked: bool
    state: TradingState
    daily: Usage
    auto_daily: Usage  # of the small-order rule's own budget
    day_pnl_range: Range | None = None  # None, as is the next: it has no such cap
    exposure: Usage | None = None  # what it holds is used, and its orders and requests are reserved
    orders_today: int
    open_orders: int
    reserved_orders: int
    waiting: int
    deadman: DeadmanView
    last_seen_ns: int | None


class PositionBreak(View):
    """Contracts that came into an account, or left it, with no fill to explain them."""

    instrument: InstrumentView
    side: Side
    count: Exact  # negative: they left
    since_ns: int


class AccountView(View):
    name: str
    venue: str
    mode: Mode
    simulated: bool
    can_trade: bool
    locked: bool  # its key is sealed, and the server has not been given it
    state: TradingState
    problem: str | None  # set while the venue does not answer; the figures are then those of `as_of_ns`
    as_of_ns: int | None
    cash_usd: Exact | None
    unredeemed_usd: Exact | None  # winnings that wait to be claimed at the venue
    equity_usd: Exact | None  # None, as is the day's P&L, while only its range is known
    equity_range: Range
    day_pnl_usd: Exact | None  # of the agents' trading
    day_pnl_range: Range
    unexplained_cash_usd: Exact  # what the venue holds beyond the ledger's cash; negative: short of it
    position_breaks: list[PositionBreak]
    differences: list[str]  # a sentence on each of those two, with what to do
    unread: list[str]  # what the venue did not give, though the rest of the account was read
    daily: Usage
    limits: AccountLimits
    largest_event_usd: Exact | None = None  # its exposure to one event; None: it has no such cap
    protection: str  # what guards resting orders if Signoff itself dies
    trades_only_spot: bool = False
    flattening: list[str] = []  # for each flatten that is under way, what it has yet to close

    @property
    def position_cap(self) -> str | None:
        """The cap on a position's count, in words."""
        most = self.limits.max_position_contracts
        units = "shares or coins" if self.trades_only_spot else "contracts"
        return None if most is None else f"{quantity(most)} {units}"


class Holder(View):
    agent: str | None  # None: traded outside Signoff
    count: Exact
    average_price: Exact | None
    unrealised_usd: Exact | None
    unrealised_range: Range


class StopView(View):
    """A stop, a take-profit or both."""

    stop_id: int
    owner: str | None  # "" is outside, and None is anyone's
    count: Exact  # covered now
    stop_price: Exact | None
    worst_price: Exact | None
    take_price: Exact | None
    state: StopState
    why: str  # of any state but "armed"


class PositionView(View):
    account: str
    instrument: InstrumentView
    side: Side
    count: Exact  # negative: short, on a margined instrument
    average_price: Exact | None
    mark: Exact | None  # for `side`
    mark_source: MarkSource | None
    marked_at_ns: int | None
    unrealised_usd: Exact | None
    unrealised_range: Range
    holders: list[Holder]
    stops: list[StopView] = []


class HaltView(View):
    scope: Scope
    level: HaltLevel
    outside_too: bool
    by: str
    reason: str
    since_ns: int

    @property
    def cause(self) -> str:
        """Why an order was refused, voided or cancelled."""
        what = "A halt" if self.level == "halted" else "Reduce-only"
        return f"{what} is in force on {self.scope.label}" + (f": {self.reason}" if self.reason else ".")


class Alert(Fact):
    """Something that is wrong now. A client adds its own key or command for the next step, by the label."""

    role: Literal["bad", "warn"]


class Overview(View):
    """Everything that is current. It is served from what the server holds, so no venue can delay it."""

    now_ns: int
    head: Head
    state: TradingState  # of the desk as a whole; `halts` has the narrower ones too
    halts: list[HaltView]
    store_problem: str | None
    alerts: list[Alert]  # the most urgent first
    waiting_count: int  # of all, though a summary lists only the first few
    resting_count: int
    waiting: list[RequestView]  # soonest to expire first
    in_flight: list[RequestView]  # approved, sending or unknown
    recent: list[RequestView]  # ended, newest first
    orders: list[OrderView]  # resting
    positions: list[PositionView]
    agents: list[AgentView]
    accounts: list[AccountView]
    limits: DeskLimits
    live_daily: Usage

    def held_by(self, agent: str) -> list[str]:
        """Such as "40 YES FED-MAR" or "10 shares of AAPL"."""
        return [
            f"{held.instrument.holding(held.side, holder.count)}{of} {held.instrument.symbol[:40]}"
            for held in self.positions
            for of in [" of" * (held.instrument.kind == "spot")]
            for holder in held.holders
            if holder.agent == agent and holder.count
        ]


class Made(View):
    """By the contracts that a request opened, whoever has since closed them, and by those that it closed."""

    realised_usd: Exact  # before fees
    fees_usd: Exact  # less rebates
    held_count: Exact  # of what it opened
    unrealised_range: Range
    net_range: Range  # before funding


class Story(View):
    """One request, from proposal to fills."""

    now_ns: int
    request: RequestView
    warned: list[OrderWarning]  # when it was decided or expired
    entries: list[Entry]
    fills: list[FillView]
    made: Made | None  # None: nothing has filled


class JournalPage(View):
    entries: list[Entry]
    has_more: bool


class Point(View):
    at_ns: int
    value: Exact


class ReportRow(View):
    account: str
    mode: Mode  # the account's, at the time
    agent: str | None  # None: outside
    fills: int
    volume_usd: Exact
    fees_usd: Exact  # less rebates
    settlements: int
    settled_usd: Exact  # the part of `realised_usd` that came from settlements
    realised_usd: Exact  # before fees
    net_usd: Exact  # realised and funding, less fees
    funding_usd: Exact  # with interest and dividends; negative: paid
    dividends_usd: Exact  # the part of `funding_usd` that they are, after any tax withheld
