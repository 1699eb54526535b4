"""Find the position that an operator means."""

from dataclasses import dataclass
from decimal import Decimal

from signoff_server.core.closing import Room
from signoff_server.core.exit_wording import owner_name
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.execution.make_room import room_in
from signoff_server.desk.marketdata.instruments import ids_of
from signoff_server.desk.marketdata.resolving import Resolved, resolve_market
from signoff_server.desk.posttrade.fee_corrections import correct_fees
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.desk.risk.pretrade import MarketSnapshot, read_markets
from signoff_server.store import books
from signoff_shared.api.drafts import OnPosition
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.exits import PositionId
from signoff_shared.orders import OUTSIDE
from signoff_shared.text import clip

SEE_POSITIONS = "The Positions screen and `signoff status` list what is held, and its stops."


@dataclass(frozen=True)
class Held:
    """A position, with its market as it stands."""

    account: Account
    snapshot: MarketSnapshot
    room: Room


async def open_positions(desk: Desk, account: Account, owner: str | None) -> list[PositionId]:
    """An owner's by the ledger. With no owner, the account's by the venue or by the ledger."""
    holdings = await desk.store.read(lambda tx: books.holdings(tx, account.name))
    counts = {
        (each.market_ref, each.side): each.count
        for each in holdings
        if owner in (None, each.owner or OUTSIDE)
    }
    if owner is None:
        counts |= {(each.market_ref, each.side): each.count for each in (await account.positions()).value}
    ids = await ids_of(desk, account, [ref for ref, _ in counts])
    return [
        PositionId(
            account=account.name,
            instrument_id=ids[ref],
            market_ref=ref,
            side=side,
            action="sell" if count > 0 else "buy",
            owner=owner,
        )
        for (ref, side), count in counts.items()
        if count
    ]


async def look_at(desk: Desk, account: Account, position: PositionId, *, fresh: bool = False) -> Held:
    [snapshot] = (await read_markets(desk, account, [position.instrument_id], fresh=fresh)).values()
    if snapshot.outage:
        raise snapshot.outage
    if snapshot.positions and snapshot.market.fees.is_taken_from_buys:
        # Else a close just after a buy could leave behind what the fee's estimate was out by.
        await correct_fees(desk, account, snapshot.positions.value, None, snapshot.positions.asked_at_ns)
    room = await desk.store.read(
        lambda tx: room_in(tx, account, snapshot.market, position, snapshot.positions)
    )
    return Held(account, snapshot, room)


async def find_market(desk: Desk, asked: OnPosition) -> Resolved:
    held = await desk.store.read(
        lambda tx: [each for name in desk.accounts for each in books.holdings(tx, name)]
    )
    return await resolve_market(
        desk, asked.market, asked.account, prefer={each.instrument_id for each in held}
    )


async def find_position(desk: Desk, asked: OnPosition, *, names_sole_holder: bool = False) -> Held:
    found = await find_market(desk, asked)
    account, market = found.account, found.instrument
    if asked.side == "no" and market.kind != "event":
        cause = f"{clip(market.symbol, 80)} has no sides."
        raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Leave the side out.")
    await or_none(catch_up(desk, account, needs="fills"))
    rows = await desk.store.read(lambda tx: books.holdings_in(tx, market.instrument_id))
    holders, symbol = sorted({row.agent for row in rows}), clip(market.symbol, 80)
    owner = None if asked.owner is None else find_owner(asked.owner, holders)
    if asked.owner is not None and owner is None:
        hint = f"It is held by {', '.join(map(owner_name, holders))}." if holders else SEE_POSITIONS
        cause = f"{owner_name(asked.owner)} holds nothing in {symbol}."
        raise Refusal(Code.INSUFFICIENT_POSITION, cause, hint=hint)
    if owner is None and names_sole_holder and len(holders) == 1:
        [owner] = holders
    positions = [
        each
        for each in await open_positions(desk, account, owner)
        if each.instrument_id == market.instrument_id and asked.side in (None, each.side)
    ]
    if not positions:
        side = market.side_word(asked.side) if asked.side else ""
        cause = f"Account {account.name} holds no{side or ' position'} in {symbol}."
        raise Refusal(Code.INSUFFICIENT_POSITION, cause, hint=SEE_POSITIONS)
    if len(positions) > 1:
        cause = f"Both YES and NO are held in {symbol}."
        raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Say which side: yes or no.")
    return await look_at(desk, account, positions[0])


def find_owner(typed: str, holders: list[str]) -> str | None:
    """The holder of that name, if any. An agent goes before an operator, or outside, of the same name."""
    name, by_name = typed.strip().casefold(), {holder.casefold(): holder for holder in holders}
    for spelling in (name, f"operator:{name}", OUTSIDE if name == "outside" else name):
        if spelling in by_name:
            return by_name[spelling]
    return None


def describe_position(desk: Desk, position: PositionId, count: Decimal | None = None) -> str:
    named = desk.instrument_views[position.instrument_id]
    held = f"{named.holding(position.side, position.sign * count)} of " if count else ""
    return f"{held}{clip(named.symbol, 80)} on {position.account}"
