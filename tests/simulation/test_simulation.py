"""A quick set. `python -m tests.simulation` runs more."""

import ast
import inspect
from collections import Counter

import pytest

from tests.simulation import oracle
from tests.simulation.broken import Broken
from tests.simulation.guards import GUARDS, without
from tests.simulation.world import simulator


@pytest.fixture(scope="module")
def run():
    with simulator() as run:
        yield run


def test_the_promises_hold(run):
    counts = sum((run(seed).counts for seed in range(6)), Counter())
    assert counts["sent"] > 10
    assert (
        counts["agents' fills"] and counts["outside fills"] and counts["P&L added up to the change in equity"]
    )


def test_a_seed_replays_exactly(run):
    assert run(1).trace == run(1).trace != run(2).trace


def test_the_promises_hold_after_a_crash_at_each_commit_and_send_of_a_short_run(run):
    whole = run(0, crash_at=0, steps=4)
    assert whole.counts["sent"]
    for point in range(1, whole.counts["crash points"] + 1):
        assert any(line.split()[1] == "crash" for line in run(0, crash_at=point, steps=4).trace)


@pytest.mark.parametrize(("guard", "promise"), [("a send is on disk first", 2), ("a deposit is no P&L", 7)])
def test_it_can_fail(run, guard, promise):
    with without(guard), pytest.raises(Broken, match=f"promise {promise}"):
        for seed in range(1, 200, 2):
            run(seed)


def test_the_oracle_imports_nothing_of_signoff():
    imports = [
        x for x in ast.walk(ast.parse(inspect.getsource(oracle))) if type(x) in (ast.Import, ast.ImportFrom)
    ]
    assert imports and not any("signoff" in ast.unparse(x) or "tests" in ast.unparse(x) for x in imports)


def test_each_guard_can_still_be_removed():
    for guard, (function, _, _) in GUARDS.items():
        guarded = function.__code__
        with without(guard):
            assert function.__code__ != guarded
