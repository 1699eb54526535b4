"""The account's money: cash for events, and one cross-margined wallet for perpetuals and futures."""

from decimal import Decimal

from signoff_server.core.records import Balance, MarginState, PositionMargin
from signoff_server.core.valuation import initial_margin_usd, largest_position
from signoff_server.venues.paper.catalogue import MAINTENANCE_RATE
from signoff_server.venues.paper.state import Listing
from signoff_server.venues.paper.world import World
from signoff_shared.money import ZERO
from signoff_shared.orders import Action, Terms


def margin_balance(world: World) -> Balance:
    """Its total is equity, so it moves with the marks."""
    state = margin_state(world)
    held_usd = min(state.initial_usd, max(state.equity_usd, ZERO))
    return Balance("margin", state.equity_usd - held_usd, held_usd)


def has_margined_position(world: World) -> bool:
    return any(world.is_margined(ref) for ref in world.account.lots)


def margined_positions(world: World) -> list[PositionMargin]:
    return [_position(world, world.listing(ref)) for ref in world.account.lots if world.is_margined(ref)]


def equity_usd(world: World, positions: list[PositionMargin]) -> Decimal:
    return world.account.margin_usd + sum(position.unrealised_usd for position in positions)


def margin_state(world: World, reserved_funding_usd: Decimal = ZERO) -> MarginState:
    positions = margined_positions(world)
    equity, initial = equity_usd(world, positions), initial_usd(world)
    return MarginState(
        equity_usd=equity,
        initial_usd=initial,
        maintenance_usd=sum((position.maintenance_usd for position in positions), ZERO),
        free_usd=equity - initial,
        withdrawable_usd=max(ZERO, min(equity, world.account.margin_usd) - initial - reserved_funding_usd),
        reserved_funding_usd=reserved_funding_usd,
        positions=positions,
        resting=_swings(world),
    )


def initial_usd(world: World, *more: tuple[str, Terms]) -> Decimal:
    total_usd = ZERO
    for ref, swing in _swings(world, *more).items():
        if world.is_margined(ref):
            listing, largest = world.listing(ref), largest_position(world.account.lot(ref).count, swing)
            total_usd += initial_margin_usd(world.market(listing), largest, world.mark(listing))
    return total_usd


def _swings(world: World, *more: tuple[str, Terms]) -> dict[str, dict[Action, Decimal]]:
    resting = [(order.market_ref, order.terms, order.left) for order in world.resting.values()]
    swings: dict[str, dict[Action, Decimal]] = {ref: {} for ref in world.account.lots}
    for ref, terms, count in [*resting, *((ref, terms, terms.count) for ref, terms in more)]:
        if not terms.reduce_only:
            swing = swings.setdefault(ref, {})
            swing[terms.action] = swing.get(terms.action, ZERO) + count
    return swings


def _position(world: World, listing: Listing) -> PositionMargin:
    market, mark, lot = world.market(listing), world.mark(listing), world.account.lot(listing.ref)
    risk_usd = abs(lot.count) * market.contract_size * market.risk_price(mark)
    return PositionMargin(
        market_ref=listing.ref,
        count=lot.count,
        average_price=lot.average_price or ZERO,
        mark=mark,
        unrealised_usd=lot.unrealised(mark) * market.contract_size,
        initial_usd=initial_margin_usd(market, lot.count, mark),
        maintenance_usd=risk_usd * MAINTENANCE_RATE,
    )
