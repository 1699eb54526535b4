"""Between the desk's exact dollars and this toolset's integers: µUSDC, pips, basis points and fp8."""

from collections.abc import Iterable
from decimal import ROUND_HALF_EVEN, Decimal
from typing import Annotated, overload

from pydantic import Field, JsonValue

from signoff_server.core.market import BPS, Level
from signoff_server.core.payoff import PAYOFFS
from signoff_server.tools.results import Number, Result, number
from signoff_shared.api.views import InstrumentView
from signoff_shared.errors import Problem
from signoff_shared.money import MICRO

EVENT_PIP_USD = Decimal("0.0001")
EVENT_PIPS = range(1, 10_000)
SPOT, MARGIN = 0, 1  # sub-accounts

Uusdc = Annotated[int, Field(description="µUSDC")]  # for money whose name does not say so

_FP8 = Decimal("1e-8")
_COUNT_DETAILS = ("cap", "value", "before", "min_count", "count_step")
_ARGUMENT_NAMES = {"limit_price": "price_pips", "max_cost_usd": "max_cost"}


class VenueData(Result):
    simulated: bool = Field(description="true: no money is real; fills and perhaps prices are simulated")


@overload
def uusdc(amount_usd: Decimal) -> int: ...
@overload
def uusdc(amount_usd: Decimal | None) -> int | None: ...
def uusdc(amount_usd: Decimal | None) -> int | None:
    return None if amount_usd is None else round(amount_usd / MICRO)


def pip_usd(instrument: InstrumentView) -> Decimal:
    return EVENT_PIP_USD if instrument.kind == "event" else instrument.tick


@overload
def pips(instrument: InstrumentView, price: Decimal, rounding: str = ...) -> int: ...
@overload
def pips(instrument: InstrumentView, price: Decimal | None, rounding: str = ...) -> int | None: ...
def pips(instrument: InstrumentView, price: Decimal | None, rounding: str = ROUND_HALF_EVEN) -> int | None:
    """A limit or a level is exact. A mark or an average is rounded."""
    return None if price is None else int((price / pip_usd(instrument)).to_integral(rounding))


def bps(rate: Decimal) -> int | float:
    return number(rate / BPS)


@overload
def fp8(rate: Decimal) -> int: ...
@overload
def fp8(rate: Decimal | None) -> int | None: ...
def fp8(rate: Decimal | None) -> int | None:
    return None if rate is None else round(rate / _FP8)


def sub_account(instrument: InstrumentView) -> int:
    return MARGIN if PAYOFFS[instrument.kind].is_margined else SPOT


def restate(problem: Problem) -> Problem:
    """A refusal with its figures in µUSDC, and its fields under the names that the agent sent."""
    error = problem.error
    details: dict[str, JsonValue] = {}
    for key, value in problem.details.items():
        if key.endswith("_usd"):
            details[f"{key.removesuffix('_usd')}_uusdc"] = (
                None if value is None else uusdc(Decimal(str(value)))
            )
        elif key in _COUNT_DETAILS:
            details[key] = number(Decimal(str(value)))
        elif key == "fields" and isinstance(value, list) and problem.code != "invalid_argument":
            details[key] = [_ARGUMENT_NAMES.get(str(name), name) for name in value]
            for theirs, ours in _ARGUMENT_NAMES.items():
                error = error.replace(theirs, ours)
        else:
            details[key] = value
    return problem.model_copy(update={"error": error, "details": details})


class PriceLevel(Result):
    price_pips: int
    count: Number


def price_levels(instrument: InstrumentView, levels: Iterable[Level]) -> list[PriceLevel]:
    return [PriceLevel(price_pips=pips(instrument, each.price), count=number(each.count)) for each in levels]
