"""The checks that `signoff doctor` makes in the same way at several venues."""

from collections.abc import Awaitable

from signoff_shared.clock import SECOND_NS, span
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding

MOST_SKEW_S, _NOTABLE_SKEW_S = 30, 5


async def tried(check: str, finding: Awaitable[Finding], fix: str) -> Finding:
    """The check's finding, or a failure with `fix` if the venue could not be asked."""
    try:
        return await finding
    except Refusal as refusal:
        return Finding.failed(check, refusal.cause, fix)


def clock_skew(venue: str, ahead_s: int, fix: str) -> Finding:
    """For a venue that refuses a signature made by a clock that is far from its own."""
    if abs(ahead_s) <= _NOTABLE_SKEW_S:
        return Finding.ok("clock", f"Within {_NOTABLE_SKEW_S} s of {venue}'s.")
    detail = f"It is {span(abs(ahead_s) * SECOND_NS)} {'ahead of' if ahead_s > 0 else 'behind'} {venue}'s."
    return (Finding.failed if abs(ahead_s) > MOST_SKEW_S else Finding.warning)("clock", detail, fix)
