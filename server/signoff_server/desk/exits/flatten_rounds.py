"""Close a flatten's positions on one account, round by round. It goes on after an outage or a restart."""

from pydantic import JsonValue

from signoff_server.core.exit_wording import name_orders
from signoff_server.desk.approval.new_request import propose
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.exit_state import Flattening
from signoff_server.desk.exits.close import admit_close
from signoff_server.desk.exits.close_outcome import shortfall, wait_for_outcome
from signoff_server.desk.exits.close_terms import close_terms
from signoff_server.desk.exits.flatten_plan import WAY_OUT_WHILE_SHUT
from signoff_server.desk.exits.holdings import Held, describe_position, look_at, open_positions
from signoff_server.desk.exits.signatures import signed_statement
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.store import journal
from signoff_server.store.orders import unsettled_on
from signoff_server.store.records import AgentRow
from signoff_server.store.tx import Tx
from signoff_server.venues.remote.throttle import as_exit
from signoff_shared.api.actions import Flatten
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.exits import RETRIED_REFUSALS
from signoff_shared.policy import Scope
from signoff_shared.text import clip, counted, trader_name

MOST_TRIES = 3  # that fall short, at one position
_TEMPORARY = (Code.VENUE_UNAVAILABLE, Code.INSUFFICIENT_POSITION)  # so the flatten waits them out


async def go_on_flattening(desk: Desk, account: Account) -> None:
    for flattening in list(account.flattenings):
        await flatten_round(desk, account, flattening)


def load_flattens(desk: Desk, tx: Tx) -> None:
    """At a start, take up the flattens that had not ended."""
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


async def flatten_round(desk: Desk, account: Account, flattening: Flattening) -> None:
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
            why, is_last = refusal.cause, is_last and refusal.code not in _TEMPORARY
            if "opens_at_ns" in refusal.details:  # if the flatten outlasts the night, it must not sell then
                why += _way_out(held) if held else ""
                flattening.tries[position], flattening.last_outcomes[position] = MOST_TRIES, why
        left.append(
            f"{describe_position(desk, position, held.room.held if held else None)}: {clip(why, 300)}"
        )
    flattening.left = left
    return is_last


def _way_out(held: Held) -> str:
    """Of a position whose market is shut."""
    if waiting := [each for each in held.room.promises if each.is_close]:
        return f" A close waits for the open: {name_orders(waiting)}."
    return f" {WAY_OUT_WHILE_SHUT}" * (held.room.position.action == "sell")


async def _close_one(desk: Desk, flattening: Flattening, held: Held) -> None:
    account, position, market = held.account, held.room.position, held.snapshot.market
    if flattening.tries[position] >= MOST_TRIES:
        return

    def write(tx: Tx) -> int:
        if (signed := _in_force(desk, tx, account, flattening)) is None:
            raise Refusal(Code.NOT_PENDING, "The flatten is no longer in force.")
        actor, action = signed
        terms = close_terms(held, tx.now_ns, signed=action.worst_price(position))
        proposal = propose(account, actor, [(market, terms)], "flatten", position.owner)
        summary = f"passed by the flatten that {trader_name(actor)} signed"
        proof: dict[str, JsonValue] = {"signed_seq": flattening.signed_seq}
        return admit_close(desk, tx, proposal, held.snapshot, "rule:flatten", summary, proof).request.id

    request_id = await desk.store.write(write)
    request = await wait_for_outcome(desk, account, request_id)
    if request.legs[0].refusal_code in RETRIED_REFUSALS:  # it is waited out, and uses up no try
        raise Refusal(Code.VENUE_UNAVAILABLE, shortfall(request))
    flattening.sent += 1
    flattening.last_outcomes[position] = shortfall(request)
    order = request.legs[0].order
    flattening.tries[position] += order is None or order.status != "filled"
    if order and order.filled_count >= held.room.held:
        flattening.closed.add(position)


def _in_force(desk: Desk, tx: Tx, account: Account, flattening: Flattening) -> tuple[str, Flatten] | None:
    """Who signed it, and what. `None` once its halt is lifted or that key is revoked."""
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
