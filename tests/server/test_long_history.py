"""An old order costs a new one nothing. The measure is SQLite's own count of steps, and not time."""

from collections import Counter

import pytest
from sqlalchemy import Engine, event

from signoff_shared.api.actions import ResolveEvent
from tests.support.history import multiply
from tests.support.stores import needs_sqlite


@pytest.fixture
def steps():
    """Those that each statement has taken, to the nearest hundred."""
    steps = Counter()

    def watch(connection, _):
        running = [""]
        connection.set_trace_callback(running.append)
        connection.set_progress_handler(lambda: steps.update({running[-1]: 100}), 100)

    event.listen(Engine, "connect", watch)
    yield steps
    event.remove(Engine, "connect", watch)


@needs_sqlite
async def test_no_query_of_a_days_work_goes_through_ten_thousand_old_fills(rig, steps):
    agent = await rig.add_agent(approval="auto")
    await agent.place(1, "0.63")
    await rig.tick()
    await rig.stop()
    multiply(rig.home.store_file, entries=50_000)
    await rig.start()
    rig.stop_task("search index")
    await agent.place(1, "0.63")  # which pays for the start
    await rig.tick()
    steps.clear()

    await agent.place(1, "0.63")
    await rig.tick()
    await rig.operator.overview()
    await rig.act(ResolveEvent(instrument_id=await rig.instrument_id(), outcome="no"))
    await rig.tick()

    queries = {sql: count for sql, count in steps.copy().items() if not sql.startswith("PRAGMA")}
    assert queries
    assert [sql for sql, count in queries.items() if count > 10_000] == []
