"""A signal cannot be refused, so what it leaves at a venue is cancelled or told of."""

import pytest

from signoff_server.desk.admin import shutdown
from tests.support.faults import full_disk


@pytest.mark.parametrize(
    ("cancels", "fault", "is_left"), [(True, None, False), (True, "down", True), (False, None, True)]
)
async def test_resting_orders_are_cancelled_or_else_named(rig, monkeypatch, caplog, cancels, fault, is_left):
    await (await rig.add_agent(approval="auto")).place(10, "0.50")
    if fault:
        await rig.set_fault(fault)
        monkeypatch.setattr(shutdown, "CANCEL_WAIT_S", 0.05)

    await shutdown.wind_down(rig.desk, cancels=cancels)

    assert rig.desk.stopping.is_set()
    assert ("leaves 1 order with no timer" in caplog.text) == is_left
    await rig.restart()
    assert len(await rig.journal("server.stopping")) == is_left
    if not fault:
        assert len(await rig.venue.open_orders()) == is_left


async def test_a_store_that_cannot_be_written_does_not_leave_them_resting(rig):
    await (await rig.add_agent(approval="auto")).place(10, "0.50")

    with full_disk():
        await shutdown.wind_down(rig.desk, cancels=True)
        assert await rig.venue.open_orders() == []
