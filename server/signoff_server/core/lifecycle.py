"""The one table of the steps that a leg of a request can take."""

from collections.abc import Collection

from signoff_shared.clock import DAY_NS
from signoff_shared.orders import State

STEPS: dict[State, set[State]] = {
    State.PENDING: {State.APPROVED, State.REJECTED, State.EXPIRED, State.WITHDRAWN, State.VOIDED},
    State.APPROVED: {State.SENDING, State.VOIDED},
    State.SENDING: {State.ACCEPTED, State.REFUSED, State.UNKNOWN},
    State.UNKNOWN: {State.ACCEPTED, State.REFUSED},
}
NEVER_SENT = (State.REJECTED, State.EXPIRED, State.WITHDRAWN, State.VOIDED)
# Only where an operator settled an unknown outcome by hand: the venue's evidence overrules the guess.
CORRECTIONS: dict[State, set[State]] = {State.ACCEPTED: {State.REFUSED}, State.REFUSED: {State.ACCEPTED}}
# Only where the store may have been rolled back: an order that it never sent may have been sent all the same.
_NOT_SENT = (State.PENDING, State.APPROVED, *NEVER_SENT)
ROLLBACK_STEPS = {state: {State.UNKNOWN} for state in _NOT_SENT} | {State.UNKNOWN: {State.VOIDED}}

UNSENT = (State.PENDING, State.APPROVED)
IN_DOUBT = (State.SENDING, State.UNKNOWN)
IN_FLIGHT = (State.APPROVED, *IN_DOUBT)
# These hold daily notional and an open-order slot.
RESERVING = UNSENT + IN_DOUBT
# For this long Signoff looks for an order that was settled by hand, and counts one that is said to be placed.
GUESS_WATCHED_NS = DAY_NS

# A request stands where its least settled leg does.
_PRECEDENCE = (State.PENDING, State.SENDING, State.APPROVED, State.UNKNOWN, State.ACCEPTED, State.REFUSED)


class IllegalStep(RuntimeError):
    """A broken invariant. It is raised, not asserted, because `python -O` drops assertions."""


def check_step(before: State, after: State, *, was_guessed: bool = False, rolled_back: bool = False) -> None:
    steps = ROLLBACK_STEPS if rolled_back else CORRECTIONS if was_guessed else STEPS
    if after not in steps.get(before, ()):
        raise IllegalStep(f"a request cannot go from {before} to {after}")


def request_state(leg_states: Collection[State]) -> State:
    return next((state for state in _PRECEDENCE if state in leg_states), next(iter(leg_states)))
