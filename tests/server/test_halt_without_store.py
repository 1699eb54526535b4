"""A halt on a store that is damaged."""

from decimal import Decimal

import pytest

from signoff_server.store.integrity import check_roots
from signoff_shared.api.actions import Halt, SetFault
from tests.server.test_damage import roots, zero_page
from tests.support.faults import trade_outside
from tests.support.rig import eventually
from tests.support.stores import needs_sqlite

pytestmark = needs_sqlite

OURS, OUTSIDE = Decimal("0.50"), Decimal("0.40")


@pytest.fixture(autouse=True)
async def orders(rig):
    await trade_outside(rig, 5, OUTSIDE)
    agent = await rig.add_agent(approval="auto")
    for count in (1, 2):
        await agent.place(count, OURS)


def damage(rig, *tables):
    pages = roots(rig.home.store_file)
    for table in tables:
        zero_page(rig.home.store_file, pages[table])


async def resting(rig):
    return [order.limit_price for order in await rig.venue.open_orders()]


@pytest.mark.parametrize(
    ("tables", "has_watchlist"),
    [
        (["orders", "legs", "requests", "instruments", "agents", "halts", "journal"], True),
        (["orders"], False),  # as on the first start after an upgrade
        (["legs"], False),
    ],
)
async def test_damage_at_start_cancels_signoffs_orders_and_outside_ones_only_when_asked(
    rig, tables, has_watchlist
):
    await rig.stop()
    damage(rig, *tables)
    if not has_watchlist:
        (rig.home.path / "resting.jsonl").unlink()
    await rig.start()

    async def only_the_outside_one_rests():
        return await resting(rig) == [OUTSIDE]

    await eventually(only_the_outside_one_rests)
    outcome = await rig.operator.act(Halt())
    assert "2 resting orders canceled" in outcome.message
    assert "is damaged" in outcome.unresolved[0] and "1 other order" in outcome.unresolved[1]
    assert await resting(rig) == [OUTSIDE]

    outcome = await rig.operator.act(Halt(outside_too=True))
    assert await resting(rig) == []
    assert "3 resting orders canceled, and the venue shows none left" in outcome.message


async def test_damage_that_the_halt_is_the_first_to_meet(rig):
    for task in ("store", "cancel paper", "reconcile paper"):
        rig.stop_task(task)
    damage(rig, "orders", "legs")

    outcome = await rig.operator.act(Halt())

    assert await resting(rig) == [OUTSIDE]
    assert "2 resting orders canceled" in outcome.message and "binds all the same" in outcome.unresolved[0]


async def test_it_does_not_call_orders_canceled_that_the_venue_kept(rig):
    await rig.act(SetFault(fault="down"))
    damage(rig, "orders")
    await rig.desk.store.check(check_roots)

    outcome = await rig.operator.act(Halt())

    assert outcome.message == "Halted: all trading."
    assert "Account paper could not be checked" in outcome.unresolved[1]
    await rig.venue.set_fault("none")
    await rig.operator.act(Halt())
    assert await resting(rig) == [OUTSIDE]
