"""Set and take off the stops of a position that is held. One can also be set with an approval."""

from decimal import Decimal

from signoff_server.core.closing import tradable
from signoff_server.core.exit_wording import describe_triggers, owner_name, remainder, trigger_facts
from signoff_server.core.limits import close_breach
from signoff_server.core.stops import protection_for
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.halt_state import suspending
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.context.views import instrument_view
from signoff_server.desk.exits.holdings import (
    SEE_POSITIONS,
    Held,
    find_market,
    find_owner,
    find_position,
    look_at,
)
from signoff_server.desk.risk.stops import (
    add_stop,
    describe_stop,
    end_stop,
    entry_order,
    held_count,
    record_stop,
)
from signoff_server.store.lots import open_lots
from signoff_server.store.records import StopRow
from signoff_server.store.stops import stops_in
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Outcome, Protect, Unprotect
from signoff_shared.api.drafts import Plan, ProtectDraft, Triggers
from signoff_shared.api.sentences import Fact, Phrase, fact, sentence
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.exits import PositionId, Protection
from signoff_shared.money import usd_price
from signoff_shared.text import clip, counted

_LIMITS = "Signoff watches it, and not the venue: it cannot fire while the server is down, locked or halted."
_WHILE_SHUT = "It sleeps while the market is shut. The price may open past its worst price."


async def plan_protection(desk: Desk, who: Operator, asked: ProtectDraft) -> Plan:
    if asked.off:
        return await _plan_taking_off(desk, asked)
    held = await find_position(desk, asked, names_sole_holder=True)
    position, market = held.room.position, held.snapshot.market

    def read(tx: Tx) -> Plan:
        replaced = _replaced(tx, position)
        protection = _checked(held, _with_kept(asked, replaced))
        named = instrument_view(tx, position.instrument_id)
        lots = open_lots(tx, position.instrument_id)
        whose = "" if position.owner is None else f", held by {owner_name(position.owner)}"
        facts = [
            fact("Market", Phrase(clip(market.title, 200), "quote")),
            fact("Price now", usd_price(held.snapshot.mark(position.side))),
            *trigger_facts(market, protection, who.actor, lots),
            *_facts_on_other_stops(tx, position, replaced),
            fact("If down", _LIMITS),
        ]
        if market.hours is not None:
            facts.append(fact("Hours", _WHILE_SHUT))
        if halt := suspending(desk.halt_state.halts, position.account):
            facts.append(fact("Suspended", Phrase(f"It waits for a resume. {halt.cause}", "warn")))
        covered = named.holding(position.side, position.sign * protection.count)
        return Plan(
            now_ns=tx.now_ns,
            mode=held.account.mode,
            headline=sentence(Phrase(f"PROTECT {covered}", "text.strong"), f" of {named.symbol}{whose}"),
            facts=facts,
            action=Protect(protection=protection),
        )

    return await desk.store.read(read)


async def protect(desk: Desk, who: Operator, action: Protect) -> Outcome:
    protection, position = action.protection, action.protection.position
    held = await look_at(desk, desk.account(position.account), position, fresh=True)
    now = _checked(held, Triggers.of(protection))
    if (position.market_ref, protection.worst_price) != (held.snapshot.market.ref, now.worst_price):
        raise Refusal(Code.DIGEST_MISMATCH, "That is not a stop as its ticket gave it.")

    def write(tx: Tx) -> str:
        for old in _replaced(tx, position):
            end_stop(tx, old, who.actor, f"{who.name} replaced it.")
        stop = add_stop(desk, tx, who.actor, tx.head().seq + 1, protection)
        described = describe_stop(tx, protection.model_copy(update={"count": stop.count}))
        if not stop.count:
            raise Refusal(Code.INSUFFICIENT_POSITION, "The books do not yet show that position.")
        record_stop(tx, stop, "stop.set", who.actor, f"is set by {who.name}: {described}", who.proof)
        halt = suspending(desk.halt_state.halts, position.account)
        return f"Protected: {described}." + (" It is suspended until the halt is lifted." if halt else "")

    return Outcome(message=await desk.write_for(who, write))


async def unprotect(desk: Desk, who: Operator, action: Unprotect) -> Outcome:
    def write(tx: Tx) -> str:
        stops = [
            stop for stop_id in action.stop_ids if (stop := tx.find(StopRow, stop_id)) and stop.is_standing
        ]
        if fired := next((stop for stop in stops if stop.state == "fired"), None):
            raise Refusal(Code.NOT_PENDING, f"Stop {fired.id} has just fired, as #{fired.request_id}.")
        for index, stop in enumerate(stops):
            end_stop(tx, stop, who.actor, f"{who.name} took it off.", None if index else who.proof)
        return f"{counted(len(stops), 'stop')} taken off."

    return Outcome(message=await desk.write_for(who, write))


def _checked(held: Held, triggers: Triggers) -> Protection:
    market, room = held.snapshot.market, held.room
    if doubt := held.snapshot.doubt:  # nobody could tell which shares its prices are of
        raise Refusal(doubt.code, doubt.cause, hint="Protect it once it has a price again, or close it.")
    if breach := close_breach(market, can_trade=held.account.can_trade):
        raise breach
    if not tradable(room.held, market):
        cause = remainder(market, room.held) if room.held else "The venue shows no such position."
        raise Refusal(Code.INSUFFICIENT_POSITION, cause, hint=SEE_POSITIONS)
    return protection_for(market, room.position, room.held, triggers, held.snapshot.mark(room.position.side))


def _overlapping(tx: Tx, position: PositionId) -> list[StopRow]:
    """The stops that cover some of the same contracts, or will as their orders fill."""
    return [
        stop
        for stop in stops_in(tx, position.instrument_id)
        for other in [stop.protection.position]
        if stop.state != "fired" and other.side == position.side
        if other.owner is None or position.owner in (None, other.owner)
    ]


def _replaced(tx: Tx, position: PositionId) -> list[StopRow]:
    """Not one that waits for its order to fill, nor one that also covers another owner's contracts."""
    is_all = held_count(tx, position) == held_count(tx, position.model_copy(update={"owner": None}))
    return [
        stop
        for stop in _overlapping(tx, position)
        if stop.count and (is_all or stop.protection.position.owner is not None)
    ]


def _facts_on_other_stops(tx: Tx, position: PositionId, replaced: list[StopRow]) -> list[Fact]:
    facts, replaced_ids = [], {stop.id for stop in replaced}
    for stop in _overlapping(tx, position):
        entry, triggers = entry_order(tx, stop), describe_triggers(stop.protection)
        if stop.id not in replaced_ids:
            covers = "on the whole position" if stop.count else "on an order that has yet to fill"
            facts.append(fact("Stays", f"{triggers}, {covers}"))
        elif entry and entry.status == "open":
            unprotected = Phrase(f". What order {entry.id} fills from now on will have no stop.", "warn")
            facts.append(fact("Replaces", triggers, unprotected))
        else:
            facts.append(fact("Replaces", triggers))
    return facts


def _with_kept(asked: Triggers, replaced: list[StopRow]) -> Triggers:
    """Adding a take-profit must not drop the stop that is there, nor the other way about."""
    armed = [stop.protection for stop in replaced if stop.state == "armed"]
    given = Triggers.of(asked).model_dump(exclude_none=True)
    if not (armed and given):
        return asked
    kept: dict[str, Decimal] = {}
    for each in armed:  # of several, the newest trigger of each kind
        kept |= Triggers.of(each).model_dump(exclude_none=True)
    if "stop_price" in given:
        kept.pop("worst_price", None)
    return Triggers(**kept | given)


async def _plan_taking_off(desk: Desk, asked: ProtectDraft) -> Plan:
    if asked.are_given:
        raise Refusal(Code.INVALID_ARGUMENT, "Give triggers, or take them off, and not both.")
    found = await find_market(desk, asked)
    symbol = clip(found.instrument.symbol, 80)

    def read(tx: Tx) -> Plan:
        stops = stops_in(tx, found.instrument.instrument_id)
        positions = {stop.id: stop.protection.position for stop in stops}
        owners = sorted({each.owner for each in positions.values() if each.owner is not None})
        stops = [stop for stop in stops if asked.side in (None, positions[stop.id].side)]
        if stops and asked.owner is not None:
            owner = find_owner(asked.owner, owners)
            if not (stops := [stop for stop in stops if owner and positions[stop.id].owner == owner]):
                cause = f"No stop on {symbol} is for {owner_name(asked.owner)} alone."
                hint = "To take off all of its stops, choose the whole position, and no owner."
                raise Refusal(Code.NOT_FOUND, cause, hint=hint)
        if not stops:
            raise Refusal(Code.NOT_FOUND, f"There is no stop on {symbol}.", hint=SEE_POSITIONS)
        return Plan(
            now_ns=tx.now_ns,
            mode=found.account.mode,
            headline=sentence(
                Phrase(f"TAKE OFF {counted(len(stops), 'stop')}", "text.strong"), f" on {symbol}"
            ),
            facts=[fact(f"Stop {stop.id}", describe_stop(tx, stop.protection)) for stop in stops],
            action=Unprotect(stop_ids=[stop.id for stop in stops]),
        )

    return await desk.store.read(read)
