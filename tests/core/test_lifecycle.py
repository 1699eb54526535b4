"""Every step that a request may take. No other is allowed."""

from contextlib import suppress
from itertools import product

import pytest

from signoff_server.core.lifecycle import IN_FLIGHT, RESERVING, IllegalStep, check_step, request_state
from signoff_shared.orders import State


@pytest.mark.parametrize(
    ("when", "steps"),
    [
        (
            {},
            "pending>approved pending>rejected pending>expired pending>withdrawn pending>voided "
            "approved>sending approved>voided sending>accepted sending>refused sending>unknown "
            "unknown>accepted unknown>refused",
        ),
        ({"was_guessed": True}, "accepted>refused refused>accepted"),
        (
            {"rolled_back": True},
            "pending>unknown approved>unknown rejected>unknown expired>unknown withdrawn>unknown "
            "voided>unknown unknown>voided",
        ),
    ],
)
def test_the_steps_allowed(when, steps):
    allowed = set()
    for before, after in product(State, State):
        with suppress(IllegalStep):
            check_step(before, after, **when)
            allowed.add(f"{before}>{after}")
    assert allowed == set(steps.split())


def test_a_request_holds_its_limits_until_its_fate_is_known():
    assert set(RESERVING) == {"pending", "approved", "sending", "unknown"}
    assert set(IN_FLIGHT) == {"approved", "sending", "unknown"}


@pytest.mark.parametrize(
    ("legs", "state"),
    [
        ("rejected rejected", "rejected"),
        ("voided refused", "refused"),
        ("refused accepted", "accepted"),
        ("accepted unknown", "unknown"),
        ("unknown approved", "approved"),
        ("accepted approved sending", "sending"),
    ],
)
def test_a_request_stands_where_its_least_settled_leg_does(legs, state):
    assert request_state([State(leg) for leg in legs.split()]) == state
