"""The ticket of an order that an operator means to place."""

from dataclasses import replace

from signoff_server.core.intent import Intent, check_typed_price
from signoff_server.core.lifecycle import NEVER_SENT
from signoff_server.desk.approval.new_request import propose
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.context.requests import find_request
from signoff_server.desk.marketdata.resolving import resolve_market
from signoff_server.desk.queries.ticket import draft_ticket
from signoff_server.desk.risk.pretrade import read_markets_for
from signoff_server.store.records import LegRow
from signoff_shared.api.drafts import OrderDraft, RepeatDraft, Triggers
from signoff_shared.api.ticket import Ticket
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


async def order_ticket(desk: Desk, who: Operator, asked: OrderDraft) -> Ticket:
    found = await resolve_market(desk, asked.market, asked.account)
    intent = Intent(
        found.instrument.instrument_id, asked.side, asked.action, asked.count, asked.limit_price, asked.tif
    )
    return await _ticket(desk, who, found.account, [intent], asked)


async def repeat_ticket(desk: Desk, who: Operator, asked: RepeatDraft) -> Ticket:
    """What it opens is the operator's. If it was an agent's exit, it closes that agent's contracts."""
    stored = await desk.store.read(lambda tx: find_request(tx, asked.pending_id))
    request = stored.request
    if any(leg.state not in NEVER_SENT for leg in stored.legs):
        cause = f"Request {request.id} is {request.state}. Only one that ended unsent can be taken up again."
        hint = f"Its story, or `signoff show {request.id}`, tells what became of it."
        raise Refusal(Code.NOT_PENDING, cause, hint=hint, pending_id=request.id, state=request.state.value)
    if request.purpose != "order":
        raise Refusal(
            Code.INVALID_ARGUMENT, f"Request {request.id} was a close.", hint="Close the position anew."
        )
    intents = [_as_asked(leg, desk.clock()) for leg in stored.legs]
    if changes := asked.model_dump(include={"count", "limit_price"}, exclude_none=True):
        if len(intents) > 1:
            raise Refusal(Code.INVALID_ARGUMENT, "A batch is taken up again only as it was asked.")
        intents = [replace(intents[0], **changes)]
    owner = request.agent if all(leg.is_exit for leg in stored.legs) else None
    return await _ticket(desk, who, desk.account(request.account), intents, asked, owner)


def _as_asked(leg: LegRow, now_ns: int) -> Intent:
    """A market order gets a new bound."""
    if leg.replaces_order_id:
        cause = f"That request was to amend order {leg.replaces_order_id}, which is the agent's."
        raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Place an order of your own instead.")
    if leg.good_till_s and leg.good_till_s * SECOND_NS <= now_ns:
        cause = "The time that it was good till has passed."
        raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Place an order of your own instead.")
    return Intent(
        leg.instrument_id,
        leg.side,
        leg.action,
        leg.count,
        None if leg.order_type == "market" else leg.limit_price,
        leg.tif,
        reduce_only=leg.reduce_only,
        post_only=leg.post_only,
        good_till_s=leg.good_till_s,
    )


async def _ticket(
    desk: Desk,
    who: Operator,
    account: Account,
    intents: list[Intent],
    asked: Triggers,
    owner: str | None = None,
) -> Ticket:
    by_id = await read_markets_for(desk, account, intents)
    snapshots = [by_id[intent.instrument_id] for intent in intents]
    for snapshot, intent in zip(snapshots, intents, strict=True):
        if intent.limit_price is not None:
            check_typed_price(intent.limit_price, intent.side, snapshot.market)
    pairs = zip(snapshots, intents, strict=True)
    orders = [(each.market, each.terms_for(intent, desk.clock())) for each, intent in pairs]
    ticket = await draft_ticket(desk, propose(account, who.actor, orders, owner=owner), snapshots, asked)
    if ticket.blocker is None or ticket.blocker.code in (Code.INVALID_COUNT, Code.MARKET_CLOSED):
        return ticket
    # A code's own hint is for an agent, or for a request that waits.
    is_halted = ticket.blocker.code in (Code.TRADING_HALTED, Code.REDUCE_ONLY_STATE)
    hint = "Resume trading first. Only a close passes a halt." if is_halted else "Change the order, or wait."
    return ticket.model_copy(update={"blocker": ticket.blocker.model_copy(update={"hint": hint})})
