"""Cancelling: one order, all of them, or by the dead-man switch."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import Field

from signoff_server.desk.execution import cancel
from signoff_server.desk.risk import deadman
from signoff_server.tools.arguments import Arguments, Positive
from signoff_server.tools.controls import TtlMs
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import IfAny, Number, Result, number
from signoff_shared.api.views import DeadmanView

JournalPlace = Annotated[str, Field(description="how far Signoff's journal went when the call ended")]


class WhichOrder(Arguments):
    order_id: Positive = Field(description="from get_open_orders; not a pending_id")


class Canceled(Result):
    order_id: int
    status: Literal["canceled"]
    filled_count: Number = Field(description="what had filled before the cancel")
    sequencer_correlation_id: JournalPlace


@tool("Cancel an order", "write", effect="cancels")
async def cancel_order(call: Call, args: WhichOrder) -> Canceled:
    """Cancel one of your resting orders. It needs no approval and works during a halt. For a request that
    still waits for approval, use withdraw_request."""
    sweep = await cancel.cancel_order(call.desk, call.caller, args.order_id)
    return Canceled(
        order_id=args.order_id,
        status="canceled",
        filled_count=number(sweep.orders[0].filled_count),
        sequencer_correlation_id=str(sweep.journal_seq),
    )


class SweepArguments(Arguments):
    instrument_id: Positive | None = Field(None, description="omit for every instrument")


class MassCancel(Result):
    instrument_id: int
    estimated_count: int


class Swept(Result):
    status: Literal["accepted"]
    scope: Literal["instrument", "account"]
    estimated_count: int = Field(description="resting orders found, and those in flight")
    canceled_count: int = Field(description="confirmed by the venue")
    unconfirmed_order_ids: list[int] = Field(description="these may still fill; Signoff keeps trying")
    in_flight_count: int = Field(description="to be canceled when they land")
    mass_cancels: IfAny[list[MassCancel]] = Field(None, description="with the scope account")
    sequencer_correlation_id: JournalPlace


@tool("Cancel all orders", "write", effect="cancels")
async def cancel_all_orders(call: Call, args: SweepArguments) -> Swept:
    """Cancel all your resting orders, or those on one instrument. Other agents' and people's orders stay,
    unless get_limits says account_wide. Requests that wait for approval also stay: withdraw_request ends
    those. Any unconfirmed_order_ids may still fill, and Signoff keeps trying them."""
    sweep = await cancel.cancel_all(call.desk, call.caller, args.instrument_id)
    found = Counter(order.instrument.instrument_id for order in sweep.orders)
    by_instrument = [MassCancel(instrument_id=id_, estimated_count=count) for id_, count in found.items()]
    return Swept(
        status="accepted",
        scope="instrument" if args.instrument_id else "account",
        estimated_count=len(sweep.orders) + sweep.in_flight,
        canceled_count=sum(order.status == "canceled" for order in sweep.orders),
        unconfirmed_order_ids=[order.order_id for order in sweep.orders if order.status == "open"],
        in_flight_count=sweep.in_flight,
        mass_cancels=None if args.instrument_id else by_instrument,
        sequencer_correlation_id=str(sweep.journal_seq),
    )


@tool("Get the dead-man switch", "read")
async def get_deadman(call: Call, args: Arguments) -> DeadmanView:
    """Your own dead-man switch: whether it is armed, when it is due and how often it has fired. `tripped`
    means that it fired and has not been armed since."""
    return await deadman.get_deadman(call.desk, call.caller)


class DeadmanArguments(Arguments):
    ttl_ms: TtlMs


@tool("Arm or refresh the dead-man switch", "write", effect="cancels")
async def set_deadman(call: Call, args: DeadmanArguments) -> DeadmanView:
    """Arm or refresh your dead-man switch. Unless you call this again within ttl_ms, it fires once: your
    resting orders are canceled and your waiting requests voided. Positions stay open. Use it only if you run
    in a loop and refresh it on every turn, also while you wait for approval. If you act only when a person
    writes to you, leave it alone: it would fire between messages."""
    return await deadman.set_deadman(call.desk, call.caller, args.ttl_ms)
