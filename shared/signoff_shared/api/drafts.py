"""What an operator asks to see before signing it. Looking changes nothing.

`market` is an id, a symbol or a link. Prices are of the side traded. `owner` is an agent's or an operator's
name, or "outside"; left out, it is the whole position.
"""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from signoff_shared.api.actions import Flatten, Protect, Unprotect
from signoff_shared.api.sentences import Fact, Sentence
from signoff_shared.exits import Protection
from signoff_shared.model import Strict, View
from signoff_shared.orders import Action, Mode, Side, TimeInForce
from signoff_shared.policy import Count, Price, RowId, Scope

Typed = Annotated[str, StringConstraints(max_length=2000)]


class Triggers(Strict):
    stop_price: Price | None = None
    worst_price: Price | None = None  # left out, it follows from `stop_price`
    take_price: Price | None = None

    @staticmethod
    def of(given: "Protection | Triggers") -> "Triggers":
        return Triggers(**{name: getattr(given, name) for name in Triggers.model_fields})

    @property
    def are_given(self) -> bool:
        return Triggers.of(self) != Triggers()


class Changes(Triggers):
    """To a waiting request, as it is approved."""

    count: Count | None = None
    limit_price: Price | None = None


class OrderDraft(Triggers):
    do: Literal["order"] = "order"
    market: Typed
    account: Typed | None = None
    action: Action
    side: Side = "yes"
    count: Count
    limit_price: Price | None = None  # None: a market order
    tif: TimeInForce | None = None  # None: the market's default


class RepeatDraft(Changes):
    """A request that ended unsent, again, as the operator's own."""

    do: Literal["repeat"] = "repeat"
    pending_id: RowId


class OnPosition(Strict):
    market: Typed
    account: Typed | None = None
    owner: Typed | None = None
    side: Side | None = None  # needed only while both sides are held


class CloseDraft(OnPosition):
    do: Literal["close"] = "close"
    count: Count | None = None
    limit_price: Price | None = None


class ProtectDraft(OnPosition, Triggers):
    do: Literal["protect"] = "protect"
    off: bool = False


class FlattenDraft(Strict):
    do: Literal["flatten"] = "flatten"
    scope: Scope = Scope()
    outside_too: bool = False


TicketDraft = Annotated[OrderDraft | RepeatDraft | CloseDraft, Field(discriminator="do")]
PlanDraft = Annotated[ProtectDraft | FlattenDraft, Field(discriminator="do")]


class Plan(View):
    """The ticket of something that sends no order at once, or several."""

    now_ns: int
    mode: Mode  # the most real of those that it touches
    headline: Sentence
    facts: list[Fact]
    action: Annotated[Protect | Unprotect | Flatten, Field(discriminator="do")]  # to sign
