"""A simulated account's orders and what became of each send. The paper and shadow venues both keep one."""

from decimal import Decimal
from typing import ClassVar

from signoff_server.core.records import Position, VenueOrder
from signoff_server.venues.paper.file import PaperFile
from signoff_server.venues.paper.state import Account, Order, ReceivedOrder, State
from signoff_server.venues.protocol import Accepted, Prepared, Refused, Unknown
from signoff_shared.clock import MILLISECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Terms


class Blotter:
    noun: ClassVar[str]  # what messages call it
    _ref_prefix: ClassVar[str] = ""

    def __init__(self, file: PaperFile, state: State) -> None:
        self.file, self.state = file, state
        self.resting = {order.seq: order for order in sorted(file.open_orders(), key=lambda each: each.seq)}

    @property
    def now_ns(self) -> int:
        return self.state.now_ns

    @property
    def account(self) -> Account:
        return self.state.account

    def positions(self) -> list[Position]:
        return [
            Position(market_ref, side, lot.count, lot.average_price)
            for market_ref, lots in sorted(self.account.lots.items())
            for side, lot in lots.items()
        ]

    def orders_in(self, market_ref: str) -> list[Order]:
        """Resting orders, oldest first."""
        return [order for order in self.resting.values() if order.market_ref == market_ref]

    def new_order(self, prepared: Prepared) -> Order:
        """It does not deduplicate: a doubled send makes two orders, where it can be seen."""
        terms = Terms.model_validate_json(prepared.payload)
        return Order(self.state.next_seq(), prepared.identity, prepared.market_ref, terms, self.now_ns)

    def save(self, order: Order) -> None:
        if order.status == "open":
            self.resting[order.seq] = order
        else:
            self.resting.pop(order.seq, None)
        self.file.save_order(self.ref("order", order.seq), order)

    def cancel(self, order: Order) -> None:
        order.status = "canceled"
        self.state.next_seq()
        self.save(order)

    def decrease(self, order: Order, resting_count: Decimal) -> None:
        """To nothing, it is a cancel."""
        if resting_count <= 0:
            self.cancel(order)
        else:
            order.terms = order.terms.with_count(order.filled_count + resting_count)
            self.state.next_seq()
            self.save(order)

    def answer(self, order: Order, refused: Refused | None) -> Accepted | Refused | Unknown:
        """Log a send that was placed or refused, and say what its sender is told."""
        is_lost = self.is_withheld(order.seq)
        received = ReceivedOrder(
            seq=order.seq,
            identity=order.identity,
            market_ref=order.market_ref,
            terms=order.terms,
            at_ns=self.now_ns,
            answer="unknown" if is_lost else "refused" if refused else "accepted",
            order_ref=None if refused else self.ref("order", order.seq),
            code=refused.code if refused else None,
            reason=refused.reason if refused else None,
        )
        self.file.received.append(order.identity, self.now_ns, received)
        if is_lost:
            return Unknown(f"The {self.noun} dropped its reply, as it was set to.")
        return refused or self._accepted(order)

    def find(self, identity: str) -> Accepted | Refused | None:
        sends = [each for each in self.file.received.under(identity) if not self.is_withheld(each.seq)]
        if placed := next((each.order_ref for each in sends if each.order_ref), None):
            order = self.file.order(placed)
            return self._accepted(order) if order else None
        return next((Refused(each.code, each.reason) for each in sends if each.code and each.reason), None)

    def is_withheld(self, seq: int) -> bool:
        """A send whose reply was dropped stays out of sight until the fault is cleared."""
        return self.state.fault == "drop_replies" and seq > self.state.fault_seq

    def refuse_if_down(self) -> None:
        if self.state.fault == "down":
            raise Refusal(Code.VENUE_UNAVAILABLE, f"The {self.noun} is down, as it was set to be.")

    def start_afresh(self, account: Account) -> None:
        for order in list(self.resting.values()):
            self.cancel(order)
        for log in (self.file.fills, self.file.settlements, self.file.funding_payments):
            log.clear()
        self.state.account = account
        self.state.next_seq()

    def ref(self, kind: str, seq: int) -> str:
        """It holds the file's birth, so a file made afresh reuses no ref that Signoff has stored."""
        return f"{self._ref_prefix}{kind}-{self.state.born_at_ns // MILLISECOND_NS:x}-{seq}"

    def report(self, order: Order) -> VenueOrder:
        terms = order.terms
        return VenueOrder(
            ref=self.ref("order", order.seq),
            identity=order.identity,
            market_ref=order.market_ref,
            side=terms.side,
            action=terms.action,
            limit_price=terms.limit_price,
            tif=terms.tif,
            count=terms.count,
            filled_count=order.filled_count,
            status=order.status,
            created_at_ns=order.created_at_ns,
        )

    def _accepted(self, order: Order) -> Accepted:
        report = self.report(order)
        return Accepted(report, tuple(self.file.fills.under(report.ref)))
