"""The plain records that the store hands out. Their fields are the columns; a change needs a migration."""

from decimal import Decimal
from functools import cache
from typing import Any, Literal

from pydantic import JsonValue
from sqlalchemy import JSON, BigInteger, String
from sqlmodel import Field, SQLModel

from signoff_server.core.corporate_actions import ActionKind
from signoff_server.core.records import TransferKind
from signoff_server.store.columns import DecimalText, MicroDollars, RowNumber, StateText
from signoff_shared.api.views import FillTag, MarkSource
from signoff_shared.exits import Protection
from signoff_shared.money import ZERO
from signoff_shared.orders import (
    Action,
    MarketKind,
    Mode,
    OrderStatus,
    OrderType,
    PaymentKind,
    Purpose,
    Side,
    State,
    Terms,
    TimeInForce,
)
from signoff_shared.policy import HaltLevel

# Beside the venue's own fills: what an account came with, a position break, a break given a price, and
# shares that came at no cost.
LedgerTag = FillTag | TransferKind | Literal["opening", "break", "priced_break", "distribution"]


def _column(sql_type: Any, **options: Any) -> Any:
    return Field(sa_type=sql_type, **options)


def _row_id() -> Any:
    return _column(RowNumber, default=None, primary_key=True)


Edits = dict[int, tuple["Record", set[str]]]  # by `id`: each record that was changed, and in which fields


class Record(SQLModel):
    """A row. A field that is set on one from a transaction is saved with that transaction."""

    __slots__ = ("edits",)

    def __init__(self, **values: Any) -> None:
        self.__dict__.update(_defaults(type(self)), **values)  # they were checked where they came in

    def __setattr__(self, name: str, value: object) -> None:
        if self.__dict__[name] != value:
            self.__dict__[name] = value
            edits: Edits = getattr(self, "edits", {})
            edits.setdefault(id(self), (self, set()))[1].add(name)


@cache
def _defaults(kind: type[Record]) -> dict[str, Any]:
    """The empty list or dict is shared, since a field is replaced and never changed in place."""
    fields = kind.model_fields.items()
    return {name: None if f.is_required() else f.get_default(call_default_factory=True) for name, f in fields}


class ServerRow(Record):
    """There is exactly one."""

    server_id: str = Field(primary_key=True)
    limits: dict[str, JsonValue] = _column(JSON, default_factory=dict)
    backed_up_at_ns: int | None = _column(BigInteger, default=None)  # set in a backup, until it is resumed


class OperatorRow(Record):
    name: str = Field(primary_key=True)
    token_hash: str = Field(unique=True)
    public_key: str | None
    recovery_key: str | None
    revoked: bool = False
    created_at_ns: int = _column(BigInteger)


class PhoneRow(Record):
    """An operator's passkey. Bytes are in base64url, as a browser gives them."""

    id: int = _row_id()
    operator: str = Field(foreign_key="operators.name")
    name: str
    credential_id: str = Field(unique=True)
    public_key: str  # a COSE key
    origin: str
    is_synced: bool  # its maker copies it to the owner's other devices
    revoked: bool = False
    created_at_ns: int = _column(BigInteger)
    # Its Web Push subscription: all three, or none.
    push_endpoint: str | None = None
    push_p256dh: str | None = None
    push_auth: str | None = None

    def unsubscribe(self) -> None:
        self.push_endpoint = self.push_p256dh = self.push_auth = None


class NonceRow(Record):
    nonce: str = Field(primary_key=True)


class AccountRow(Record):
    name: str = Field(primary_key=True)
    venue: str
    mode: Mode = _column(String)
    fingerprint: str  # of its venue, environment, host and key
    limits: dict[str, JsonValue] = _column(JSON, default_factory=dict)
    fills_seen_to_ns: int = _column(BigInteger, default=0)
    books_start_at_ns: int = _column(BigInteger, default=0)  # earlier payments are in its opening cash
    payments_seen_to_ns: int = _column(BigInteger, default=0)
    generation: int = 0  # its books start anew when it is reset, or becomes another venue's account
    earlier_modes: dict[str, Mode] = _column(JSON, default_factory=dict)  # what it was in each generation
    needs_rebuild: bool = False  # its lots and postings are to be made again from its fills and payments
    # When the positions, and the cash, that it came with were read. None: they are still to be.
    positions_opened_at_ns: int | None = _column(BigInteger, default=None)
    cash_opened_at_ns: int | None = _column(BigInteger, default=None)
    cash_usd: Decimal = _column(MicroDollars, default=ZERO)  # what it came with, and every posting since
    unexplained_cash_usd: Decimal = _column(MicroDollars, default=ZERO)
    # The day's P&L is measured from the last valuation of an earlier day.
    valued_at_ns: int = _column(BigInteger, default=0)
    pnl_day: str = ""
    day_opened_at_ns: int = _column(BigInteger, default=0)
    opening_unrealised_usd: Decimal = _column(MicroDollars, default=ZERO)  # of the agents' lots, then


class AgentRow(Record):
    name: str = Field(primary_key=True)
    token_hash: str = Field(unique=True)
    accounts: list[str] = _column(JSON)
    toolset: str
    policy: dict[str, JsonValue] = _column(JSON)
    revoked: bool = False
    created_at_ns: int = _column(BigInteger)
    last_seen_ns: int | None = _column(BigInteger, default=None)
    deadman_ttl_ms: int = 0
    deadman_due_ns: int | None = _column(BigInteger, default=None)
    deadman_fired_count: int = 0
    deadman_fired_at_ns: int | None = _column(BigInteger, default=None)
    deadman_tripped: bool = False


class HaltRow(Record):
    label: str = Field(primary_key=True)  # `Scope.label`
    agent: str | None
    account: str | None
    level: HaltLevel = _column(String)
    outside_too: bool
    by: str
    reason: str
    since_ns: int = _column(BigInteger)


class InstrumentRow(Record):
    id: int = _row_id()
    account: str
    ref: str
    symbol: str
    title: str
    kind: MarketKind = _column(String)
    contract_size: Decimal = _column(DecimalText)
    tick: Decimal = _column(DecimalText)  # the finest, when first seen
    simulated: bool
    aliases: dict[str, str] = _column(JSON, default_factory=dict)
    nets_yes_against_no: bool = False
    # A market in no event is one by itself. None: an older release stored it, and it is yet to be read.
    event_ref: str | None = None
    exclusive_set: str | None = None  # see `Market.exclusive_set`
    unit: str | None = None  # see `Payoff.unit`

    @property
    def is_placeholder(self) -> bool:
        """The venue names it in the account's records, and has not described it."""
        return not self.tick


class RequestRow(Record):
    id: int = _row_id()
    agent: str  # who asked: an agent, or "operator:NAME"
    purpose: Purpose = _column(String, default="order")
    owner: str | None = None  # whose contracts it closes first, if not those of whoever asked
    account: str
    venue: str
    mode: Mode = _column(String)
    state: State = _column(StateText)
    digest: str
    intents: list[dict[str, str]] = _column(JSON)  # what a replay is compared with
    client_order_id: str | None
    confirm_token_hash: str | None = Field(unique=True)
    rationale: str | None
    created_at_ns: int = _column(BigInteger)
    expires_at_ns: int = _column(BigInteger)
    # Each operator who has said yes so far, with the counts that they approved.
    approvals: dict[str, list[str]] = _column(JSON, default_factory=dict)
    decided_by: str | None = None
    decided_at_ns: int | None = _column(BigInteger, default=None)
    reason: str | None = None
    ended_at_ns: int | None = _column(BigInteger, default=None, index=True)

    @property
    def is_close(self) -> bool:
        return self.purpose != "order"


class _OrderTerms(Record):
    """What a leg asks for, and what the order that it becomes has."""

    instrument_id: int = _column(BigInteger, foreign_key="instruments.id")
    side: Side = _column(String)
    action: Action = _column(String)
    count: Decimal = _column(DecimalText)
    limit_price: Decimal = _column(DecimalText)
    order_type: OrderType = _column(String)
    tif: TimeInForce = _column(String)
    reduce_only: bool
    good_till_s: int | None = _column(BigInteger, default=None)
    is_exit: bool


class LegRow(_OrderTerms):
    id: int = _row_id()
    request_id: int = _column(BigInteger, foreign_key="requests.id", index=True)
    state: State = _column(StateText)
    changed_at_ns: int = _column(BigInteger)

    post_only: bool
    stp_qualifier: str | None
    replaces_order_id: int | None = _column(BigInteger, index=True)
    label: str | None = Field(default=None, index=True)

    approved_count: Decimal | None = _column(DecimalText, default=None)
    approved_price: Decimal | None = _column(DecimalText, default=None)  # if an operator improved on it
    replaced_filled_count: Decimal | None = _column(DecimalText)  # of that order, when the agent asked
    mark_when_asked: Decimal | None = _column(DecimalText)
    # The asker's own chance that `side` wins, even if it sells. On margin, that the trade makes money.
    probability: Decimal | None = _column(DecimalText, default=None)
    # What would have filled at once when it was asked, at what average, and for what fee. None: no book.
    fillable_count: Decimal | None = _column(DecimalText, default=None)
    fillable_price: Decimal | None = _column(DecimalText, default=None)
    fillable_fee_usd: Decimal | None = _column(MicroDollars, default=None)
    notional_usd: Decimal = _column(MicroDollars)
    charge_usd: Decimal = _column(MicroDollars)  # against the daily caps
    auto_charge_usd: Decimal = _column(MicroDollars)  # against the small-order rule's budget

    identity: str | None = Field(default=None, unique=True)
    payload: str | None = None
    prepared_at_ns: int | None = _column(BigInteger, default=None)
    sent_at_ns: int | None = _column(BigInteger, default=None)
    answered_at_ns: int | None = _column(BigInteger, default=None)
    cancel_reason: str | None = None  # cancel it on arrival
    was_guessed: bool = False  # an operator settled it, and the venue has not yet spoken
    refusal_code: str | None = None
    refusal: str | None = None

    @property
    def terms(self) -> Terms:
        """As asked."""
        return Terms.model_validate(self, from_attributes=True)

    @property
    def approved_terms(self) -> Terms:
        return self.terms.as_approved(self.approved_count, self.approved_price)


class OrderRow(_OrderTerms):
    id: int = _row_id()
    account: str
    ref: str
    leg_id: int | None = _column(BigInteger, foreign_key="legs.id", index=True)
    request_id: int | None = _column(BigInteger, foreign_key="requests.id")
    agent: str | None
    is_close: bool = False  # these two are its request's
    owner: str | None = None
    filled_count: Decimal = _column(DecimalText, default=ZERO)
    booked_count: Decimal = _column(DecimalText, default=ZERO)  # of the fills in the ledger
    status: OrderStatus = _column(String, default="open")
    is_watched: bool = True  # it is open, or has fills still to book
    cancel_reason: str | None = None
    cancel_problem: str | None = None
    is_written_off: bool = False  # ended on an operator's word, and not the venue's
    created_at_ns: int = _column(BigInteger)
    updated_at_ns: int = _column(BigInteger)
    ended_at_ns: int | None = _column(BigInteger, default=None)  # when Signoff learned that it had

    @property
    def resting_count(self) -> Decimal:
        """A buy that a venue sizes in cash fills more than its count when it gets a better price."""
        return max(self.count - self.filled_count, ZERO) if self.status == "open" else ZERO


class StopRow(Record):
    """A stop, a take-profit or both. Whichever is hit first fires, and ends the other."""

    id: int = _row_id()
    account: str
    instrument_id: int = _column(BigInteger, foreign_key="instruments.id")
    by: str
    signed_seq: int = _column(BigInteger)  # the journal entry that holds the signature
    terms: dict[str, JsonValue] = _column(JSON)
    count: Decimal = _column(DecimalText)  # covered now
    # If it was set with an approval: that order, and how much of it had filled when `count` was worked out.
    entry_leg_id: int | None = _column(BigInteger, foreign_key="legs.id")
    entry_count: Decimal = _column(DecimalText, default=ZERO)
    state: Literal["armed", "fired", "failed", "ended"] = _column(String, default="armed")
    is_standing: bool = Field(default=True, index=True)  # it has not ended
    request_id: int | None = _column(BigInteger, foreign_key="requests.id", default=None)  # once it has fired
    tries: int = 0
    reason: str | None = None

    @property
    def protection(self) -> Protection:
        return Protection.model_validate(self.terms)


class CancelRow(Record):
    """A cancel that the agent gave an id of its own. It shares the ids of the agent's requests."""

    agent: str = Field(primary_key=True, foreign_key="agents.name")
    client_order_id: str = Field(primary_key=True)
    order_id: int = _column(BigInteger, foreign_key="orders.id")


class FillRow(Record):
    """Anything that changed a position. With the payments, these are what the books are built from."""

    id: int = _row_id()
    account: str
    generation: int
    ref: str
    order_id: int | None = _column(BigInteger, foreign_key="orders.id", index=True)
    awaited_order_ref: str | None = None  # the venue's id of its order, for as long as that is not stored
    agent: str | None  # who traded; the postings say whose lots it was
    owner: str | None = None  # whose lots it closes first, if not the trader's
    instrument_id: int = _column(BigInteger, foreign_key="instruments.id")
    side: Side = _column(String)
    action: Action = _column(String)
    count: Decimal = _column(DecimalText)
    price: Decimal | None = _column(DecimalText)  # only an opening or a break may have none
    fee_usd: Decimal = _column(MicroDollars, default=ZERO)
    fee_count: Decimal = _column(DecimalText, default=ZERO)  # see `Fill.fee_count`
    realised_usd: Decimal = _column(MicroDollars, default=ZERO)  # the sum of its postings
    is_maker: bool = False
    tag: LedgerTag = _column(String)
    is_void: bool = False  # the books are as if it had never been: a failed trade, and its reversal
    at_ns: int = _column(BigInteger, index=True)


class FeeEstimateRow(Record):
    """The `FeeEstimate` of a fill's fee in the coin, or in dollars, until the venue has borne it out."""

    fill_id: int = _column(BigInteger, primary_key=True, foreign_key="fills.id")
    is_in_coin: bool = Field(primary_key=True)
    account: str
    as_taker: Decimal = _column(DecimalText)
    as_maker: Decimal = _column(DecimalText)
    least: Decimal = _column(DecimalText)
    most: Decimal = _column(DecimalText)


class PaymentRow(Record):
    id: int = _row_id()
    account: str
    generation: int
    ref: str
    kind: PaymentKind = _column(String)
    instrument_id: int | None = _column(BigInteger, foreign_key="instruments.id")
    amount_usd: Decimal = _column(MicroDollars)
    at_ns: int = _column(BigInteger)
    # Each owner's weight in it, with OUTSIDE for outside. Empty: it goes to its market's holders at `at_ns`.
    owners: dict[str, str] = _column(JSON, default_factory=dict)
    held_at_ns: int | None = _column(BigInteger, default=None)  # a dividend's: when its owners earned it


class CorporateActionRow(Record):
    """A venue's report of one, or its announcement. The counts are those of `CorporateAction`."""

    id: int = _row_id()
    account: str
    generation: int
    ref: str
    kind: ActionKind = _column(String)
    # "awaited": announced, with shares held. "announced": needs no wait. "moot": already in the books.
    # "jump": no word of one, but the price moved as in a split of these counts.
    state: Literal["booked", "awaited", "announced", "moot", "jump"] = _column(String)
    instrument_id: int = _column(BigInteger, foreign_key="instruments.id")
    new_instrument_id: int = _column(BigInteger, foreign_key="instruments.id")
    old_count: Decimal = _column(DecimalText)
    new_count: Decimal = _column(DecimalText)
    at_ns: int = _column(BigInteger)  # a fill at this time is of the new shares
    recorded_at_ns: int = _column(BigInteger)

    @property
    def ratio(self) -> Decimal | None:
        """New shares for each old one, where the one takes the other's place."""
        return self.new_count / self.old_count if self.old_count and self.new_count else None

    @property
    def converts_lots(self) -> bool:
        return self.state == "booked" and self.ratio is not None

    def is_like(self, other: "CorporateActionRow", within_ns: int) -> bool:
        is_near = abs(self.at_ns - other.at_ns) < within_ns
        return is_near and (self.instrument_id, self.kind) == (other.instrument_id, other.kind)


class PostingRow(Record):
    """One owner's part of a fill or a payment. A fill has one for each lot that it opened or closed."""

    id: int = _row_id()
    account: str
    generation: int
    at_ns: int = _column(BigInteger)
    owner: str | None
    instrument_id: int | None = _column(BigInteger, foreign_key="instruments.id")
    fill_id: int | None = _column(BigInteger, foreign_key="fills.id", default=None)
    payment_id: int | None = _column(BigInteger, foreign_key="payments.id", default=None)
    volume_usd: Decimal = _column(MicroDollars, default=ZERO)
    realised_usd: Decimal = _column(MicroDollars, default=ZERO)
    fee_usd: Decimal = _column(MicroDollars, default=ZERO)
    funding_usd: Decimal = _column(MicroDollars, default=ZERO)
    cash_usd: Decimal = _column(MicroDollars, default=ZERO)
    # What it closed, if anything, and at what price.
    lot_fill_id: int | None = _column(BigInteger, default=None)
    lot_opened_at_ns: int | None = _column(BigInteger, default=None)
    lot_side: Side | None = _column(String, default=None)
    lot_count: Decimal | None = _column(DecimalText, default=None)
    lot_price: Decimal | None = _column(DecimalText, default=None)
    price: Decimal | None = _column(DecimalText, default=None)
    # If it left its owner with nothing in the market: the net P&L since the owner last held nothing there.
    round_trip_usd: Decimal | None = _column(MicroDollars, default=None)


class LotRow(Record):
    """What is still open of the contracts that one fill opened."""

    fill_id: int = _column(BigInteger, primary_key=True, foreign_key="fills.id")
    instrument_id: int = _column(BigInteger, foreign_key="instruments.id", index=True)
    opened_at_ns: int = _column(BigInteger)
    owner: str | None
    side: Side = _column(String)
    count: Decimal = _column(DecimalText)
    price: Decimal | None = _column(DecimalText)


class HoldingRow(Record):
    """The sum of one owner's lots, so that no order has to read them. A holding of nothing is deleted."""

    instrument_id: int = _column(BigInteger, primary_key=True, foreign_key="instruments.id")
    side: Side = _column(String, primary_key=True)
    agent: str = Field(primary_key=True)  # or OUTSIDE
    account: str
    count: Decimal = _column(DecimalText)
    cost: Decimal | None = _column(DecimalText)  # the sum of count × price; None: a lot has no known cost


class MarkRow(Record):
    """A held market's YES price at the last valuation, and when the day opened. An end may be infinite."""

    instrument_id: int = _column(BigInteger, primary_key=True, foreign_key="instruments.id")
    low: Decimal = _column(DecimalText)
    high: Decimal = _column(DecimalText)
    source: MarkSource | None = _column(String, default=None)  # None, as are the next two: it has no mark
    marked_at_ns: int | None = _column(BigInteger, default=None)
    last_price: Decimal | None = _column(DecimalText, default=None)
    opening_low: Decimal | None = _column(DecimalText, default=None)
    opening_high: Decimal | None = _column(DecimalText, default=None)


class DayRow(Record):
    """What an agent has used of the daily caps on one UTC day."""

    day: str = Field(primary_key=True)
    agent: str = Field(primary_key=True)
    account: str = Field(primary_key=True)
    mode: Mode = _column(String, primary_key=True)
    used_usd: Decimal = _column(MicroDollars, default=ZERO)
    auto_used_usd: Decimal = _column(MicroDollars, default=ZERO)
    orders: int = 0


class ScoreRow(Record):
    """One owner's totals over a quarter of an hour or a UTC day, in an account's present books."""

    account: str = Field(primary_key=True)
    span_ns: int = _column(BigInteger, primary_key=True)
    start_ns: int = _column(BigInteger, primary_key=True)
    owner: str = Field(primary_key=True)  # or OUTSIDE
    realised_usd: Decimal = _column(MicroDollars, default=ZERO)
    funding_usd: Decimal = _column(MicroDollars, default=ZERO)
    fee_usd: Decimal = _column(MicroDollars, default=ZERO)
    wins: int = 0
    losses: int = 0
    approved: int = 0
    rejected: int = 0
    expired: int = 0
    # The `Swing` of its net P&L since the books began, and when that was last valued. None: it was not.
    valued_at_ns: int | None = _column(BigInteger, default=None)
    high_usd: Decimal | None = _column(MicroDollars, default=None)
    low_usd: Decimal | None = _column(MicroDollars, default=None)
    drawdown_usd: Decimal | None = _column(MicroDollars, default=None)
    last_usd: Decimal | None = _column(MicroDollars, default=None)


class DeclinedRow(Record):
    """What a rejected or expired order would have bought. It is in nobody's books."""

    leg_id: int = _column(BigInteger, primary_key=True, foreign_key="legs.id")
    request_id: int = _column(BigInteger)
    account: str
    agent: str
    instrument_id: int = _column(BigInteger, foreign_key="instruments.id", index=True)
    asked_at_ns: int = _column(BigInteger)
    yes_units: Decimal = _column(DecimalText)  # contracts × their size. Negative: it gains if YES falls
    cost_usd: Decimal = _column(MicroDollars)  # of those units, with the fee
    settled_usd: Decimal | None = _column(MicroDollars)  # what it would have made, once that is final


class FollowedRow(Record):
    """A market with a declined order or a forecast, and its YES price, until it settles."""

    instrument_id: int = _column(BigInteger, primary_key=True, foreign_key="instruments.id")
    account: str
    low: Decimal = _column(DecimalText)
    high: Decimal = _column(DecimalText)
    quoted_at_ns: int = _column(BigInteger, default=0)
    looked_at_ns: int = _column(BigInteger, default=0)  # whether or not the venue answered


class ForecastRow(Record):
    """The Brier score of an agent's probabilities in a settled market, and of the market's own prices."""

    instrument_id: int = _column(BigInteger, primary_key=True, foreign_key="instruments.id")
    agent: str = Field(primary_key=True)
    account: str
    settled_at_ns: int = _column(BigInteger)  # when Signoff learnt of it
    brier: Decimal = _column(MicroDollars, default=ZERO)  # in millionths, as dollars are
    market_brier: Decimal = _column(MicroDollars, default=ZERO)


class EquityRow(Record):
    account: str = Field(primary_key=True)
    at_ns: int = _column(BigInteger, primary_key=True)
    equity_usd: Decimal = _column(MicroDollars)


class EntryRow(Record):
    seq: int = _column(RowNumber, primary_key=True, sa_column_kwargs={"autoincrement": False})
    at_ns: int = _column(BigInteger)
    kind: str
    actor: str
    summary: str
    request_id: int | None = _column(BigInteger, index=True)
    agent: str | None
    account: str | None
    data: dict[str, JsonValue] = _column(JSON)
    previous_hash: str
    hash: str


class JournalBlockRow(Record):
    """The distinct words of a run of entries, for searching. It is derived from the journal."""

    last_seq: int = _column(RowNumber, primary_key=True, sa_column_kwargs={"autoincrement": False})
    after_seq: int = _column(BigInteger)
    words: str
