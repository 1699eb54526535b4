"""Halt a scope, cancel its orders and close its positions. It goes on after a restart."""

import asyncio
from contextlib import suppress
from decimal import Decimal

from pydantic import JsonValue

from signoff_server.desk.approval.new_request import propose
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.cancel_queue import current_progress
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.exit_state import Flattening
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.execution.halt import halt
from signoff_server.desk.exits.close import admit_close, close_terms, outcome_of, shortfall, would_realise
from signoff_server.desk.exits.holdings import Held, look_at, open_positions
from signoff_server.desk.exits.signatures import signed_statement
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.store import journal
from signoff_server.store.orders import unsettled_on
from signoff_server.store.principals import all_agents
from signoff_server.store.records import AgentRow
from signoff_server.store.tx import Tx
from signoff_server.venues.remote.throttle import as_exit
from signoff_shared.api.actions import Flatten, Halt, Outcome
from signoff_shared.api.drafts import FlattenDraft, Plan
from signoff_shared.api.sentences import DOT, Fact, Phrase, fact, profit, sentence
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.exits import Bound, PositionId
from signoff_shared.money import ZERO, quantity, usd_price
from signoff_shared.orders import Mode
from signoff_shared.policy import Scope
from signoff_shared.text import clip, counted, did_you_mean, trader_name

MOST_TRIES = 3  # that fall short, at one position
PATIENCE_S, _PAUSE_S = 5, 0.25  # for cancels and fills to show, before the operator is answered
_MODES: tuple[Mode, ...] = ("paper", "demo", "live")
# These pass by themselves, so the flatten waits for them.
_PASSING = (Code.VENUE_UNAVAILABLE, Code.INSUFFICIENT_POSITION)


async def plan_flatten(desk: Desk, who: Operator, asked: FlattenDraft) -> Plan:
    scope, accounts = asked.scope, await _accounts_in(desk, asked.scope)
    facts: list[Fact] = []
    bounds: list[Bound] = []
    gains: list[Decimal | None] = []

    async def look(account: Account, position: PositionId) -> None:
        held = await look_at(desk, account, position)
        terms = close_terms(held)
        outcome = await desk.store.read(lambda tx: would_realise(tx, who, held, terms))
        bounds.append(Bound(position=position, worst_price=terms.limit_price))
        gains.append(outcome.pnl_usd)
        thin = Phrase(f" (only {quantity(outcome.count)} would fill)", "warn")
        bound = f"{_describe(desk, position, terms.count)}, at {usd_price(terms.limit_price)} or better"
        facts.append(
            fact("Close", bound, *[thin] * (outcome.count < terms.count), DOT, profit(outcome.pnl_usd))
        )

    for account in accounts:
        if isinstance(positions := await or_refusal(open_positions(desk, account, scope.agent)), Refusal):
            facts.append(fact("Waits", Phrase(f"{account.name}: {positions.cause}", "warn")))
            continue
        for position in positions:
            if refusal := await or_refusal(look(account, position)):
                facts.append(
                    fact("Cannot close", Phrase(f"{_describe(desk, position)}: {refusal.cause}", "warn"))
                )
    outside = "outside orders too" if asked.outside_too else "Signoff's orders"
    summary = [
        fact("First", f"Halts {scope.label}, and cancels {outside}. It stays halted until you resume.")
    ]
    if gains:
        total_usd = None if None in gains else sum(filter(None, gains), ZERO)
        summary.append(fact("Realises", profit(total_usd), Phrase(" after fees, at these prices", "muted")))
    return Plan(
        now_ns=desk.clock(),
        mode=max((account.mode for account in accounts), key=_MODES.index, default="paper"),
        headline=sentence(
            Phrase(f"FLATTEN {scope.label}", "text.strong"), f": {counted(len(bounds), 'position')} to close"
        ),
        facts=[*summary, *sorted(facts, key=lambda each: each.label == "Close")],
        action=Flatten(scope=scope, outside_too=asked.outside_too, bounds=bounds),
    )


async def flatten(desk: Desk, who: Operator, action: Flatten) -> Outcome:
    scope, accounts = action.scope, await _accounts_in(desk, action.scope)

    def start(tx: Tx) -> int:
        summary = f"{who.name} flattens {scope.label}" + (f": {action.reason}" if action.reason else "")
        data: dict[str, JsonValue] = {"accounts": [*(account.name for account in accounts)], **who.proof}
        entry = tx.record(
            "flatten.started", who.actor, summary, agent=scope.agent, account=scope.account, data=data
        )
        return entry.seq

    # The halt is stored first, since a restart goes on only with a flatten whose halt it finds.
    halted, signed_seq = await asyncio.gather(
        _halt_first(desk, who, action), or_refusal(desk.write_for(who, start))
    )
    if isinstance(signed_seq, Refusal):
        return _not_begun(halted, signed_seq)
    work = {account: Flattening(signed_seq) for account in accounts}
    progress = current_progress()
    progress.doing = lambda: (
        f"{counted(sum(len(each.closed) for each in work.values()), 'position')} closed so far…"
    )
    for account, flattening in work.items():
        account.flattenings.append(flattening)
    await asyncio.gather(*(_see_through(desk, *each) for each in work.items()))
    left = [line for each in work.values() for line in each.left]
    message = (
        f"{halted.message} {counted(sum(len(each.closed) for each in work.values()), 'position')} closed"
    )
    message += "." if left else ", and none is left."
    if not all(each.has_ended for each in work.values()):
        message += " Signoff goes on with the rest for as long as the halt holds."
    return halted.model_copy(update={"message": message, "positions_left": left})


async def halt_only(desk: Desk, who: Operator, action: Flatten, failure: Refusal) -> Outcome:
    """With no store nothing can be sent, but a halt needs none."""
    return _not_begun(await _halt_first(desk, who, action), failure)


async def _halt_first(desk: Desk, who: Operator, action: Flatten) -> Outcome:
    scope, reason = action.scope, action.reason or "It is being flattened."
    if scope.agent and scope.agent not in {each.agent for each in desk.principals.agents.values()}:
        return Outcome(message=f"Agent {scope.agent} is revoked.")
    return await halt(desk, who, Halt(scope=scope, outside_too=action.outside_too, reason=reason))


def _not_begun(halted: Outcome, failure: Refusal) -> Outcome:
    message = f"{halted.message} NOTHING was closed, and the flatten has not begun."
    return halted.model_copy(update={"message": message, "positions_left": [f"All: {failure.cause}"]})


async def go_on_flattening(desk: Desk, account: Account) -> None:
    for flattening in list(account.flattenings):
        await _round(desk, account, flattening)


def recall_flattens(desk: Desk, tx: Tx) -> None:
    """Those that a stop of the server cut short."""
    for signed_seq, names in _unended(tx).items():
        for account in (desk.accounts[name] for name in names if name in desk.accounts):
            account.flattenings.append(Flattening(signed_seq))


def _unended(tx: Tx) -> dict[int, list[str]]:
    """The accounts on which each flatten has yet to end."""
    unended: dict[int, list[str]] = {}
    for entry in journal.entries(tx, kinds=["flatten.started", "flatten.ended"]):
        if isinstance(names := entry.data.get("accounts"), list):
            unended[entry.seq] = [str(name) for name in names]
        else:
            unended[int(str(entry.data["signed_seq"]))].remove(entry.account or "")
    return unended


async def _see_through(desk: Desk, account: Account, flattening: Flattening) -> None:
    """Until it has ended, the venue is away, or nothing more has been closed for a while."""
    pauses = 0
    with suppress(Refusal):
        while pauses < PATIENCE_S / _PAUSE_S:
            sent = flattening.sent
            await _round(desk, account, flattening)
            if flattening.has_ended:
                return
            if flattening.sent == sent:
                pauses += 1
                await asyncio.sleep(_PAUSE_S)


async def _round(desk: Desk, account: Account, flattening: Flattening) -> None:
    """Try each position once. It ends the flatten when trying again could change nothing."""
    async with flattening.turn:
        if flattening.has_ended:
            return
        try:
            signed = await desk.store.read(lambda tx: _in_force(desk, tx, account, flattening))
            with as_exit():
                is_over = signed is None or await _close_all(desk, account, flattening, signed[1].scope.agent)
        except Refusal as refusal:
            flattening.left = [f"Whatever is held on {account.name}: {refusal.cause}"]
            raise
        if signed is None:
            flattening.left = [
                f"Whatever is held on {account.name}: the halt was lifted, or the key revoked."
            ]
        if is_over:
            await desk.store.write(lambda tx: _end(tx, account, flattening))
            flattening.has_ended = True
            account.flattenings.remove(flattening)


async def _close_all(desk: Desk, account: Account, flattening: Flattening, owner: str | None) -> bool:
    """Returns whether that was the last round."""
    unread = await or_refusal(catch_up(desk, account, fresh=True, needs="fills"))
    unsettled = await desk.store.read(lambda tx: unsettled_on(tx, account.name, owner))
    await account.positions(fresh=True)
    is_last = not (unsettled or unread)
    left = [f"{counted(unsettled, 'order')} on {account.name} may still fill."] * bool(unsettled)
    left += [f"Whatever has just filled on {account.name}: {unread.cause}"] if unread else []
    for position in await open_positions(desk, account, owner):
        held, tries = None, flattening.tries[position]
        try:
            held = await look_at(desk, account, position)
            await _close_one(desk, flattening, held)
            why, is_last = flattening.last_outcomes[position], is_last and tries >= MOST_TRIES
        except Refusal as refusal:
            if refusal.code is Code.STORE_UNAVAILABLE:
                raise
            if held and not (held.room.held or held.room.is_arriving) and position in flattening.closed:
                continue  # the venue's list lags the fill
            why, is_last = refusal.cause, is_last and refusal.code not in _PASSING
        left.append(f"{_describe(desk, position, held.room.held if held else None)}: {clip(why, 300)}")
    flattening.left = left
    return is_last


async def _close_one(desk: Desk, flattening: Flattening, held: Held) -> None:
    account, position, market = held.account, held.room.position, held.snapshot.market
    if flattening.tries[position] >= MOST_TRIES:
        return

    def write(tx: Tx) -> int:
        if (signed := _in_force(desk, tx, account, flattening)) is None:
            raise Refusal(Code.NOT_PENDING, "The flatten is no longer in force.")
        actor, action = signed
        terms = close_terms(held, signed=action.worst_price(position))
        proposal = propose(account, actor, [(market, terms)], "flatten", position.owner)
        summary = f"passed by the flatten that {trader_name(actor)} signed"
        proof = {"signed_seq": flattening.signed_seq}
        return admit_close(desk, tx, proposal, held.snapshot, "rule:flatten", summary, {**proof}).request.id

    request_id = await desk.store.write(write)
    flattening.sent += 1
    request = await outcome_of(desk, account, request_id)
    flattening.last_outcomes[position] = shortfall(request)
    order = request.legs[0].order
    flattening.tries[position] += order is None or order.status != "filled"
    if order and order.filled_count >= held.room.held:
        flattening.closed.add(position)


def _in_force(desk: Desk, tx: Tx, account: Account, flattening: Flattening) -> tuple[str, Flatten] | None:
    """Who signed it, and what."""
    statement = signed_statement(desk, tx, flattening.signed_seq)
    if statement is None or not isinstance(action := statement.action, Flatten):
        return None
    resumes = journal.entries(tx, after=flattening.signed_seq, kinds=["resume"])
    if any(Scope(agent=each.agent, account=each.account) == action.scope for each in resumes):
        return None  # a later halt is no flatten
    is_halted = any(each.scope == action.scope and each.level == "halted" for each in desk.halt_state.halts)
    return (f"operator:{statement.operator}", action) if is_halted or _is_revoked(tx, action.scope) else None


def _is_revoked(tx: Tx, scope: Scope) -> bool:
    return scope.agent is not None and tx.get(AgentRow, scope.agent).revoked


def _end(tx: Tx, account: Account, flattening: Flattening) -> None:
    left = f"Left: {' '.join(flattening.left)}" if flattening.left else "Nothing is left."
    data: dict[str, JsonValue] = {
        "signed_seq": flattening.signed_seq,
        "is_last": _unended(tx)[flattening.signed_seq] == [account.name],
        "left": [*flattening.left],
    }
    tx.record(
        "flatten.ended",
        SIGNOFF,
        f"The flatten of {account.name} has ended. {left}",
        account=account.name,
        data=data,
    )


async def _accounts_in(desk: Desk, scope: Scope) -> list[Account]:
    """An agent may hold positions on an account that it has left, and after it is revoked."""
    if scope.account:
        return [desk.account(scope.account)]
    if scope.agent is None:
        return list(desk.accounts.values())
    agents = {row.name: row for row in await desk.store.read(all_agents)}
    if scope.agent not in agents:
        cause = f"There is no agent named {scope.agent}.{did_you_mean(scope.agent, agents)} Nothing was done."
        raise Refusal(Code.NOT_FOUND, cause, hint="`signoff agent list` shows them.")
    return [
        account
        for account in desk.accounts.values()
        if account.name in agents[scope.agent].accounts or await open_positions(desk, account, scope.agent)
    ]


def _describe(desk: Desk, position: PositionId, count: Decimal | None = None) -> str:
    named = desk.instrument_views[position.instrument_id]
    held = f"{named.holding(position.side, position.sign * count)} of " if count else ""
    return f"{held}{clip(named.symbol, 80)} on {position.account}"
