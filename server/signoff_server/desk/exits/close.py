"""Close a position. No cap or halt applies, and `desk/execution/make_room.py` keeps it from opening one."""

from pydantic import JsonValue

from signoff_server.core import exit_wording as wording
from signoff_server.core.hours import hours_facts
from signoff_server.core.intent import check_count, check_price
from signoff_server.core.limits import assess_close
from signoff_server.desk.approval.market_names import check_named_as_signed
from signoff_server.desk.approval.new_request import draft_request, propose, store_request
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.execution.dispatch import clear_to_send
from signoff_server.desk.execution.make_room import room_in
from signoff_server.desk.exits.close_outcome import describe_outcome, wait_for_outcome
from signoff_server.desk.exits.close_terms import (
    can_wait_for_open,
    closable_count,
    close_terms,
    closing_order,
    would_realise,
)
from signoff_server.desk.exits.holdings import find_position, look_at
from signoff_server.desk.queries.ticket import draft_ticket
from signoff_server.desk.risk.pretrade import MarketSnapshot, PretradeCheck
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Outcome, PlaceOrder
from signoff_shared.api.drafts import CloseDraft
from signoff_shared.api.ticket import MARKET_SHUT, Ticket
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.exits import PositionId, only_reduces
from signoff_shared.money import plain
from signoff_shared.orders import TimeInForce
from signoff_shared.proposal import Proposal


async def close_ticket(desk: Desk, who: Operator, asked: CloseDraft) -> Ticket:
    held = await find_position(desk, asked)
    market, room = held.snapshot.market, held.room
    terms = close_terms(held, desk.clock(), asked.count, asked.limit_price, may_wait=True)
    proposal = propose(held.account, who.actor, [(market, terms)], "close", room.position.owner)
    ticket = await draft_ticket(desk, proposal, [held.snapshot])

    def word(tx: Tx) -> Ticket:
        order, [leg] = PretradeCheck(tx).candidate(terms, held.snapshot), ticket.legs
        outcome = would_realise(tx, who, held, terms)
        facts = [leg.facts[0], *wording.close_facts(order, room, outcome)]
        facts[1:1] = hours_facts(market, terms.tif, tx.now_ns)
        stakes = wording.close_stakes(market, outcome, is_at_limit=terms.tif == "day")
        leg = leg.model_copy(update={"stakes": stakes, "facts": facts})
        return ticket.model_copy(update={"legs": [leg]})

    return await desk.store.read(word)


async def close(desk: Desk, who: Operator, action: PlaceOrder) -> Outcome:
    """A price that has moved since the ticket does not stop it: the operator signed its limit."""
    proposal, account = action.proposal, desk.account(action.proposal.account)
    counts = [leg.terms.count for leg in proposal.legs]
    if not only_reduces(proposal) or action.counts != counts or action.limit_price or action.protection:
        raise Refusal(Code.INVALID_ARGUMENT, "That is not a close as its ticket gave it.")
    position, terms = PositionId.closed_by(proposal), proposal.legs[0].terms
    snapshot = (await look_at(desk, account, position, fresh=True)).snapshot
    market = snapshot.market
    may_wait = terms.tif == "day" and MARKET_SHUT in action.accepted_warnings
    tif: TimeInForce = "day" if may_wait and can_wait_for_open(market, position, desk.clock()) else "ioc"
    rebuilt = closing_order(market, position, terms.count, terms.limit_price, tif)
    if proposal != propose(account, who.actor, [(market, rebuilt)], "close", position.owner):
        raise Refusal(Code.DIGEST_MISMATCH, "That is not a close as its ticket gave it.")
    check_named_as_signed(action, [market])
    check_count(terms.count, market)
    check_price(terms.limit_price, terms.side, market)

    def write(tx: Tx) -> int:
        closable_count(market, room_in(tx, account, market, position, snapshot.positions), None)
        summary = f"approved by {who.at_device}"
        stored = admit_close(desk, tx, proposal, snapshot, who.actor, summary, who.proof)
        stored.request.reason = action.reason or None
        return stored.request.id

    request = await wait_for_outcome(desk, account, await desk.write_for(who, write))
    await or_none(account.positions(fresh=True))
    return await desk.store.read(lambda tx: describe_outcome(tx, account, market, position, request))


def admit_close(
    desk: Desk,
    tx: Tx,
    proposal: Proposal,
    snapshot: MarketSnapshot,
    actor: str,
    summary: str,
    proof: dict[str, JsonValue],
    client_order_id: str | None = None,
) -> StoredRequest:
    """Store it as approved. From here its contracts are reserved, so no other order can promise them."""
    account, terms = desk.account(proposal.account), proposal.legs[0].terms
    order = PretradeCheck(tx).candidate(terms, snapshot)
    assessment = assess_close(order, tx.now_ns, can_trade=account.can_trade)
    if assessment.breaches:
        raise assessment.breaches[0]
    stored = draft_request(desk, proposal, tx.now_ns, client_order_id=client_order_id)
    stored.request.approvals = {proposal.agent.removeprefix("operator:"): [plain(terms.count)]}
    store_request(desk, tx, stored, proposal, [order], assessment)
    clear_to_send(
        desk, tx, account, stored, [terms.count], actor, summary, proof, may_wait=terms.tif == "day"
    )
    return stored
