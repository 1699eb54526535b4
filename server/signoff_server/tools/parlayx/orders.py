"""An order as ParlayX knows it: one id from the submit on, whatever Signoff does in between."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, Self

from pydantic import Field

from signoff_server.core.market import Names
from signoff_server.desk.queries.order_chains import Key, OrderChain, Version
from signoff_server.tools.parlayx.exchanges import Exchange
from signoff_server.tools.parlayx.shapes import Direction, Name, Sent, Status
from signoff_server.tools.registry import Call
from signoff_server.tools.results import CamelResult, IfAny, Time
from signoff_shared.api.views import FillView, OrderView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.journal import sha256
from signoff_shared.money import MICRO, ZERO, Exact
from signoff_shared.orders import OrderStatus, Side, State, Terms, on_side

_LEG, _OUTSIDE_ORDER, _FILL = 1, 2, 3
# What was never placed is REJECTED, unless the agent itself took it back.
WITHOUT_ORDER: dict[State, Status] = {
    State.PENDING: "PENDING",
    State.APPROVED: "PENDING",
    State.SENDING: "SUBMITTED",
    State.UNKNOWN: "SUBMITTED",
    State.ACCEPTED: "SUBMITTED",
    State.WITHDRAWN: "CANCELLED",
    State.REFUSED: "REJECTED",
    State.REJECTED: "REJECTED",
    State.EXPIRED: "REJECTED",
    State.VOIDED: "REJECTED",
}
WITH_ORDER: dict[OrderStatus, Status] = {"open": "OPEN", "filled": "FILLED", "canceled": "CANCELLED"}
LIVE: tuple[Status, ...] = ("PENDING", "SUBMITTED", "OPEN")


def _uuid(kind: int, number: int) -> str:
    """Signoff's id as a UUID, as ParlayX gives. Check digits keep a mistyped one off another order."""
    check = sha256(f"{kind}:{number}")
    return f"{check[:8]}-{check[8:12]}-4{check[12:15]}-8{check[15:17]}{kind}-{number:012d}"


def order_uuid(key: Key) -> str:
    return _uuid(_OUTSIDE_ORDER if key.is_outside else _LEG, key.number)


def fill_uuid(number: int) -> str:
    return _uuid(_FILL, number)


def key_of(sent: str) -> Key | None:
    text = sent.strip().lower()
    if not (match := re.search(r"([0-9])-([0-9]{12})$", text)):
        return None
    key = Key(int(match[1]) == _OUTSIDE_ORDER, int(match[2]))
    return key if order_uuid(key) == text else None


def status_of(version: Version) -> Status:
    if version.order:
        return WITH_ORDER[version.order.status]
    return WITHOUT_ORDER[version.leg.state] if version.leg else "SUBMITTED"


@dataclass(frozen=True)
class Order:
    chain: OrderChain
    market: Names

    @classmethod
    async def of(cls, call: Call, chain: OrderChain) -> Self:
        instrument_id = _terms(chain.versions[-1]).instrument_id
        return cls(chain, await call.markets.get_names(instrument_id))

    @property
    def id(self) -> str:
        return order_uuid(self.chain.versions[0].key)

    @property
    def last(self) -> Version:
        return self.chain.versions[-1]

    @property
    def placed(self) -> OrderView | None:
        return self.last.order

    @property
    def terms(self) -> Terms:
        """As it now stands: after any amendment, decrease or change at its approval."""
        return _terms(self.last)

    @property
    def status(self) -> Status:
        status, change = status_of(self.last), self.chain.waiting_change
        is_mid_amendment = change and change.leg and change.leg.state is State.APPROVED
        return "PENDING" if status == "CANCELLED" and is_mid_amendment else status

    @property
    def filled_count(self) -> Decimal:
        return sum((each.order.filled_count for each in self.chain.versions if each.order), ZERO)

    @property
    def resting_count(self) -> Decimal:
        return self.placed.resting_count if self.placed else ZERO

    @property
    def count(self) -> Decimal:
        """With what filled before an amendment."""
        return self.terms.count + self.filled_count - (self.placed.filled_count if self.placed else ZERO)

    @property
    def fills(self) -> dict[str, FillView]:
        return {ref: fill for each in self.chain.versions for ref, fill in each.fills.items()}

    def paid_usd(self, side: Side) -> Decimal | None:
        """At the prices of `side`. It is unknown until every fill has been read."""
        fills = self.fills.values()
        if not fills or sum(fill.count for fill in fills) != self.filled_count:
            return None
        return sum((fill.count * on_side(on_side(fill.price, fill.side), side) for fill in fills), ZERO)

    def average_price(self, side: Side) -> Decimal | None:
        paid_usd = self.paid_usd(side)
        return None if paid_usd is None else (paid_usd / self.filled_count).quantize(MICRO)

    @property
    def fees_usd(self) -> Decimal | None:
        is_known = self.paid_usd("yes") is not None
        return sum((fill.fee_usd for fill in self.fills.values()), ZERO) if is_known else None

    @property
    def direction(self) -> Direction:
        return "BUY" if self.terms.action == "buy" else "SELL"

    @property
    def closed_at_ns(self) -> int | None:
        return None if self.status in LIVE else self.last.updated_at_ns

    @property
    def cancellation_reason(self) -> Literal["EXPIRED"] | None:
        good_till_s, closed_at_ns = self.terms.good_till_s, self.closed_at_ns
        has_expired = good_till_s and closed_at_ns and closed_at_ns >= good_till_s * 10**9
        return "EXPIRED" if self.placed and self.status == "CANCELLED" and has_expired else None

    @property
    def post_only(self) -> bool | None:
        """Of an order placed outside Signoff it is unknown."""
        return self.terms.post_only if self.last.leg else None


def _terms(version: Version) -> Terms:
    leg, order = version.leg, version.order
    if leg:
        terms = leg.terms if leg.approved_count is None else leg.approved_terms
        return terms.with_count(order.count) if order else terms
    if order is None:
        raise ValueError("a version has a leg or an order")
    return Terms.model_validate(dict(order) | {"instrument_id": order.instrument.instrument_id})


class WhichOrder(Sent):
    order_id: Name


async def find_order(call: Call, exchange: Exchange, order_id: str) -> Order:
    if (key := key_of(order_id)) is None:
        raise Refusal(Code.ORDER_NOT_FOUND)
    order = await Order.of(call, await exchange.chains(call).get(key))
    if order.market.kind != "event":
        raise Refusal(Code.ORDER_NOT_FOUND)
    return order


class Waiting(CamelResult):
    pending_id: int
    note: str


class OrderError(CamelResult):
    code: Literal["VENUE_REJECTED", "NOT_APPROVED"]
    message: str | None


class OrderRow(CamelResult):
    """What every exchange's order has."""

    awaiting_approval: IfAny[Waiting] = Field(None, description="set while it, or a change to it, waits")
    order_id: str
    status: Status = Field(description="PENDING: not placed yet. SUBMITTED: unknown, and may be live")
    venue_order_id: str | None
    post_only: bool | None
    queue_position: Exact | None = Field(None, description="see kalshi_list_order_queue_positions")
    created_at: Time
    updated_at: Time
    error: OrderError | None = Field(description="why it was not placed")
    cancel_note: IfAny[str] = Field(None, description="why Signoff canceled it, as for an operator's close")

    @classmethod
    def of(cls, order: Order) -> Self:
        common = {
            "awaiting_approval": _waiting(order),
            "order_id": order.id,
            "status": order.status,
            "venue_order_id": order.last.order_ref,
            "post_only": order.post_only,
            "created_at": order.chain.versions[0].created_at_ns,
            "updated_at": order.last.updated_at_ns,
            "error": _error(order),
            "cancel_note": order.placed.cancel_reason
            if order.placed and order.status == "CANCELLED"
            else None,
        }
        return cls.model_validate(common | cls.own_fields(order))

    @classmethod
    def own_fields(cls, order: Order) -> dict[str, object]:
        raise NotImplementedError


def _waiting(order: Order) -> Waiting | None:
    for version, note in (
        (order.last, "NOT placed: it waits for a human."),
        (order.chain.waiting_change, "It is unchanged: a change to it waits for a human."),
    ):
        if version and version.pending_id and version.leg and version.leg.state is State.PENDING:
            return Waiting(pending_id=version.pending_id, note=f"{note} Wait with get_request.")
    return None


def _error(order: Order) -> OrderError | None:
    if order.status != "REJECTED" or order.last.leg is None:
        return None
    is_refused = order.last.leg.state is State.REFUSED
    return OrderError(code="VENUE_REJECTED" if is_refused else "NOT_APPROVED", message=order.last.reason)
