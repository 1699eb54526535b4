"""One thing to tell, and the topics that such things come under."""

from decimal import Decimal
from enum import Enum
from typing import Literal, NamedTuple

from signoff_server.alert_settings import Kind
from signoff_server.core.payoff import Spot
from signoff_shared.model import Strict
from signoff_shared.money import MICRO, ZERO, quantity, usd, usd_price
from signoff_shared.orders import in_units


class About(NamedTuple):
    label: str
    kind: Kind
    path: str  # of the phone's page


class Topic(Enum):
    """Gravest first. A notice is stored under its topic's name."""

    HALT = About("halt", "halt", "/limits")
    STORE = About("store failing", "server", "/")
    LOCKED = About("account locked", "locked", "/")
    UNGUARDED = About("orders unguarded", "server", "/")
    LIQUIDATION = About("liquidation", "liquidation", "/positions")
    STOP_FAILED = About("stop could not close", "stop", "/positions")
    STOP_BLOCKED = About("stop cannot fire", "stop", "/positions")
    STOP_FIRED = About("stop fired", "stop", "/positions")
    FLATTEN = About("flatten left open", "flatten", "/positions")
    CLOSE = About("close left open", "flatten", "/positions")
    DEADMAN = About("dead-man fired", "deadman", "/limits")
    UNKNOWN = About("outcome unknown", "unknown", "/history")
    LOSS = About("loss near its cap", "loss", "/limits")
    PHONE = About("phone", "phone", "/")
    EXPIRING = About("about to expire", "waiting", "/")
    WAITING = About("waiting", "waiting", "/")
    VENUE_DOWN = About("venue down", "venue", "/positions")
    VENUE_UP = About("venue back", "venue", "/positions")
    SPLIT = About("corporate action", "split", "/positions")
    LIMIT = About("near a limit", "limit", "/limits")
    MOVE = About("large move", "move", "/positions")
    FILL = About("filled", "fill", "/positions")
    REVERSAL = About("trade taken back", "fill", "/positions")  # after the fill that it undoes
    SETTLEMENT = About("settled", "settlement", "/positions")
    MISSED = About("expired unanswered", "waiting", "/history")
    SUMMARY = About("daily summary", "summary", "/positions")


class Private(Strict):
    """Words that are sent only if the operator lets all that they hold leave the machine."""

    text: str
    holds: list[Literal["amounts", "markets"]]


Words = list[str | Private]  # a sentence that still reads when its private parts are left out


def amount(text: str) -> Private:
    return Private(text=text, holds=["amounts"])


def count_words(count: Decimal, unit: str | None) -> Words:
    """What stands before a symbol: " 10 shares of", or a bare count. A coin's symbol names the coin."""
    if unit != "share":
        return [amount(f" {quantity(count)}")]
    return [amount(f" {in_units(count, unit)}"), Private(text=" of", holds=["amounts", "markets"])]


class Trades(Strict):
    """The sum of fills that differ only in their count and price."""

    opening: Words  # "scout bought"
    contracts: Words  # " YES FED-CUT-1"
    where: str
    fills: int = 1
    count: Decimal
    cost: Decimal  # the sum of count × price
    contract_size: Decimal
    unit: str | None = None
    fee_usd: Decimal
    realised_usd: Decimal

    def plus(self, more: "Trades") -> "Trades":
        summed = ("fills", "count", "cost", "fee_usd", "realised_usd")
        return self.model_copy(update={name: getattr(self, name) + getattr(more, name) for name in summed})

    @property
    def words(self) -> Words:
        price = self.cost / self.count if self.count else ZERO
        at = f" at {usd_price(price)}"
        if self.fills > 1:
            step = Decimal("0.0001") if price >= 0.01 else MICRO
            average = Spot().round_price(price) if self.unit else price.quantize(step)
            at = f" at {usd_price(average)} on average"
        realised = f", realised {usd(self.realised_usd, signed=True)}" if self.realised_usd else ""
        return [
            *self.opening,
            *count_words(self.count, self.unit),
            *self.contracts,
            amount(at),
            f" {self.where}" + (f", in {self.fills:,} fills" if self.fills > 1 else ""),
            amount(f": {usd(self.cost * self.contract_size)}, fee {usd(self.fee_usd)}{realised}"),
            ".",
        ]


class Notice(Strict):
    topic_name: str
    at_ns: int
    words: Words = []
    trades: Trades | None = None  # in place of words
    subject: str | None = None  # a later notice with the same subject is added to it, or takes its place
    request_id: int | None = None  # its link leads to this request's ticket
    expires_at_ns: int | None = None  # if that request waits
    earlier: int = 0  # how many older ones of its topic are now only counted

    @property
    def topic(self) -> Topic:
        return Topic[self.topic_name]

    @property
    def kind(self) -> Kind:
        return self.topic.value.kind


def notice(topic: Topic, at_ns: int, *words: str | Private, **more: object) -> Notice:
    return Notice.model_validate({"topic_name": topic.name, "at_ns": at_ns, "words": words, **more})
