"""Close a position. No cap or halt applies, and `desk/execution/make_room.py` keeps it from opening one."""

import asyncio
from decimal import Decimal

from pydantic import JsonValue

from signoff_server.core import exit_wording as wording
from signoff_server.core.closing import Room, tighter, tradable, worst_price
from signoff_server.core.intent import check_count, check_price, check_typed_price
from signoff_server.core.limits import assess_close, close_breach
from signoff_server.core.market import Market
from signoff_server.core.valuation import through
from signoff_server.desk.approval.market_names import check_named_as_signed
from signoff_server.desk.approval.new_request import draft_request, propose, store_request
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.context.requests import find_request, is_answered, wait_for
from signoff_server.desk.context.views import request_view
from signoff_server.desk.execution.dispatch import clear_to_send
from signoff_server.desk.execution.make_room import room_in
from signoff_server.desk.exits.holdings import Held, find_position, look_at
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.desk.queries.ticket import draft_ticket
from signoff_server.desk.risk.pretrade import MarketSnapshot, PretradeCheck
from signoff_server.store import books, ledger
from signoff_server.store.requests import StoredRequest
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Outcome, PlaceOrder
from signoff_shared.api.drafts import CloseDraft
from signoff_shared.api.ticket import Ticket
from signoff_shared.api.views import RequestView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.exits import PositionId, only_reduces
from signoff_shared.money import ZERO, plain, quantity, usd, usd_price
from signoff_shared.orders import State, Terms
from signoff_shared.proposal import Proposal
from signoff_shared.text import clip

OUTCOME_WAIT_S = 12  # time for the cancels that go first
_CHOICES = "Give a limit that you accept, wait for the book to fill, or protect it with a take-profit."


async def close_ticket(desk: Desk, who: Operator, asked: CloseDraft) -> Ticket:
    held = await find_position(desk, asked)
    market, room = held.snapshot.market, held.room
    terms = close_terms(held, asked.count, asked.limit_price)
    proposal = propose(held.account, who.actor, [(market, terms)], "close", room.position.owner)
    ticket = await draft_ticket(desk, proposal, [held.snapshot])

    def word(tx: Tx) -> Ticket:
        order, [leg] = PretradeCheck(tx).candidate(terms, held.snapshot), ticket.legs
        outcome = would_realise(tx, who, held, terms)
        facts = [leg.facts[0], *wording.close_facts(order, room, outcome)]
        leg = leg.model_copy(update={"stakes": wording.close_stakes(market, outcome), "facts": facts})
        return ticket.model_copy(update={"legs": [leg]})

    return await desk.store.read(word)


def would_realise(tx: Tx, who: Operator, held: Held, terms: Terms) -> wording.Realised:
    order, lots = PretradeCheck(tx).candidate(terms, held.snapshot), ledger.open_lots(tx, terms.instrument_id)
    return wording.realised(order.market, held.room.position, who.actor, lots, wording.expected_fills(order))


def close_terms(
    held: Held,
    count: Decimal | None = None,
    limit_price: Decimal | None = None,
    signed: Decimal | None = None,
) -> Terms:
    """Of a close that would fill at least in part. It is no worse than a price that was `signed` before."""
    market, book, position = held.snapshot.market, held.snapshot.book, held.room.position
    side, action, mark = position.side, position.action, held.snapshot.mark(position.side)
    if breach := close_breach(market, can_trade=held.account.can_trade):
        raise breach
    count = closable_count(market, held.room, count)
    best = next((level.price for level in book.facing(side, action)), None) if book else None
    quote, has_book = "bid" if action == "sell" else "ask", book is not None and not market.is_rfq
    if has_book and best is None:
        hint = "Wait for one, or protect it with a take-profit, which closes when one comes."
        raise Refusal(Code.NO_QUOTE, f"The book has no {quote}, so nothing can be closed now.", hint=hint)
    if limit_price is not None:
        check_typed_price(limit_price, side, market)
    elif mark is not None:
        limit_price = tighter(action, worst_price(market, side, action, mark), signed)
    else:
        seen = f" The best {quote} is {usd_price(best)}." if best is not None else ""
        raise Refusal(Code.NO_QUOTE, f"The market has no price to bound a close with.{seen}", hint=_CHOICES)
    terms = closing_order(market, position, count, limit_price)
    if has_book and best is not None and through(terms, best) < 0:
        cause = f"Nothing would fill within {usd_price(limit_price)}: the best {quote} is {usd_price(best)}"
        cause += "." if mark is None else f", and the mark is {usd_price(mark)}."
        raise Refusal(Code.NO_QUOTE, cause, hint=_CHOICES, best_usd=plain(best))
    return terms


def closing_order(market: Market, position: PositionId, count: Decimal, limit_price: Decimal) -> Terms:
    return Terms(
        instrument_id=position.instrument_id,
        side=position.side,
        action=position.action,
        count=count,
        limit_price=limit_price,
        order_type="market" if market.is_rfq else "limit",
        tif="ioc",
        reduce_only=market.payoff.is_margined,  # elsewhere any sale is
    )


def closable_count(market: Market, room: Room, asked: Decimal | None) -> Decimal:
    """`asked` or, with none, as many as can be. It refuses with the reason if that is none."""
    most = tradable(room.closable, market)
    if most and asked is None:
        return most
    if not room.held:
        hint = "If it was opened a moment ago, try again in a few seconds."
        raise Refusal(Code.INSUFFICIENT_POSITION, "The venue shows no such position.", hint=hint)
    if not tradable(room.held, market):
        hint = "It stays until the market resolves, or until more is added to it."
        raise Refusal(Code.INVALID_COUNT, wording.remainder(market, room.held), hint=hint)
    if asked is None or asked > room.closable:
        cause, hint = f"The position is {quantity(room.held)}.", f"Close {quantity(most)} or fewer."
        if room.closable < room.held:
            cause = f"Of {quantity(room.held)} held, {quantity(room.held - room.closable)} are promised to "
            cause += f"{wording.name_orders(room.lasting)}, whose outcome is not yet known."
            hint = "Wait for that, or settle the unknown outcome by hand."
        raise Refusal(Code.INSUFFICIENT_POSITION, cause, hint=hint, cap=plain(most))
    check_count(asked, market)
    return asked


async def close(desk: Desk, who: Operator, action: PlaceOrder) -> Outcome:
    """A price that has moved since the ticket does not stop it: the operator signed its limit."""
    proposal, account = action.proposal, desk.account(action.proposal.account)
    counts = [leg.terms.count for leg in proposal.legs]
    if not only_reduces(proposal) or action.counts != counts or action.limit_price or action.protection:
        raise Refusal(Code.INVALID_ARGUMENT, "That is not a close as its ticket gave it.")
    position, terms = PositionId.closed_by(proposal), proposal.legs[0].terms
    snapshot = (await look_at(desk, account, position, fresh=True)).snapshot
    market = snapshot.market
    rebuilt = closing_order(market, position, terms.count, terms.limit_price)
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

    request = await outcome_of(desk, account, await desk.write_for(who, write))
    await or_none(account.positions(fresh=True))
    return await desk.store.read(lambda tx: _tell(tx, account, market, position, request))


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
    clear_to_send(desk, tx, account, stored, [terms.count], actor, summary, proof)
    return stored


async def outcome_of(desk: Desk, account: Account, request_id: int) -> RequestView:
    """Once the venue has answered and, unless that takes long, its fills are booked."""
    request = await wait_for(desk, request_id, is_answered, OUTCOME_WAIT_S)
    if (order := request.legs[0].order) is None:
        return request
    if order.status == "open":  # some venues match after a delay
        await asyncio.sleep(min(account.capabilities.poll_every_s, 3))
    await or_none(catch_up(desk, account, fresh=True, needs="fills"))
    return await desk.store.read(lambda tx: request_view(tx, find_request(tx, request_id)))


def shortfall(request: RequestView) -> str:
    """Why a close did not fill whole."""
    leg = request.legs[0]
    if leg.order is None:
        why = clip(leg.refusal or request.reason or "", 300)
        return f"#{request.pending_id} is {request.outcome}. {why}".strip()
    if leg.order.status == "open":
        return f"#{request.pending_id} is still at the venue."
    return f"#{request.pending_id} found no more within {usd_price(leg.terms.limit_price)}."


def _tell(tx: Tx, account: Account, market: Market, position: PositionId, request: RequestView) -> Outcome:
    leg, fills = (
        request.legs[0],
        [row for row in books.fills_of_request(tx, request.pending_id) if not row.is_void],
    )
    filled_count = leg.order.filled_count if leg.order else ZERO
    symbol = clip(leg.instrument.symbol, 80)
    message = f"#{request.pending_id} closed nothing of {symbol}."
    if request.state in (State.APPROVED, State.SENDING, State.UNKNOWN):
        message = f"#{request.pending_id}: {request.outcome}."
    elif filled_count:
        closed = leg.instrument.holding(position.side, position.sign * filled_count)
        message = f"#{request.pending_id} closed {closed} of {symbol}"
        if sum((row.count for row in fills), ZERO) == filled_count:
            price = sum((row.count * (row.price or ZERO) for row in fills), ZERO) / filled_count
            message += f" at {usd_price(price)}"
            if ledger.had_costs(tx, fills):
                net_usd = sum((row.realised_usd - row.fee_usd for row in fills), ZERO)
                message += f", and realised {usd(net_usd, signed=True)} after fees"
        message += "."
    room = room_in(tx, account, market, position, account.last_positions())
    still = f"{leg.instrument.holding(position.side, position.sign * room.held)} of {symbol}"
    left = []
    if room.held and not tradable(room.held, market):
        left = [f"{still}: {wording.remainder(market, room.held)}"]
    elif room.held and filled_count < leg.terms.count:
        left = [f"{still}: {shortfall(request)}"]
    elif room.held and (others := [each for each in room.lasting if each.request_id != request.pending_id]):
        left = [f"{still}: the outcome of {wording.name_orders(others)} is not yet known."]
    return Outcome(message=message, request=request, positions_left=left)
