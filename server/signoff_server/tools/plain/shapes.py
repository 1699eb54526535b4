"""Dollars and counts as models write them, and as they are written back."""

import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

from signoff_server.core.payoff import PAYOFFS
from signoff_server.tools.arguments import AsWhole, exact_number
from signoff_server.tools.registry import Call
from signoff_server.tools.results import Result
from signoff_shared.api.views import InstrumentView, Range
from signoff_shared.money import parse_amount, plain
from signoff_shared.orders import Mode, Side
from signoff_shared.parsing import parse_count, parse_price

_LARGEST, _MOST_PLACES = 10**12, 9


def _with_cents(amount: Decimal) -> str:
    whole, _, fraction = plain(amount).partition(".")
    return f"{whole}.{fraction:0<2}"


Dollars = Annotated[Decimal, PlainSerializer(_with_cents, return_type=str)]


def _bounded(amount: Decimal) -> Decimal:
    """A float's noise, as in 0.1 + 0.2, is dropped."""
    if abs(amount) >= _LARGEST:
        raise ValueError("it must be under 10^12")
    return round(amount, _MOST_PLACES)


def _above_zero(amount: Decimal) -> Decimal:
    if (amount := _bounded(amount)) <= 0:
        raise ValueError("it must be above zero" + ". To sell, send action sell" * (amount < 0))
    return amount


def _price(sent: object) -> Decimal:
    try:
        price = parse_price(sent) if isinstance(sent, str) else exact_number(sent)
    except ValueError:
        raise ValueError('write it in dollars, like "0.60", or leave it out to trade at once') from None
    return _bounded(price)


def _amount(sent: object) -> Decimal:
    try:
        amount = parse_amount(_as_digits(sent, "dollars?")) if isinstance(sent, str) else exact_number(sent)
    except ValueError:
        raise ValueError('write it in dollars and with no sign, like "20" or "$1,250.50"') from None
    return _above_zero(amount)


def _count(sent: object) -> Decimal:
    try:
        text = _as_digits(sent, "contracts?|shares?|coins?") if isinstance(sent, str) else None
        count = exact_number(sent) if text is None else parse_count(text)
    except ValueError:
        raise ValueError('write it with no sign, like "100" or "0.5". For dollars, send amount_usd') from None
    return _above_zero(count)


def _seconds(sent: object) -> Decimal:
    return exact_number(_as_digits(sent, "s|secs?|seconds?") if isinstance(sent, str) else sent)


def _as_digits(text: str, unit: str) -> str:
    return re.sub(rf"({unit})\s*$", "", text, flags=re.I)


def _without_hash(sent: object) -> object:
    return sent.strip().removeprefix("#") if isinstance(sent, str) else sent


_AS_TEXT = WithJsonSchema({"type": "string"})  # a number is forgiven
SentPrice = Annotated[Decimal, BeforeValidator(_price), _AS_TEXT]
SentAmount = Annotated[Decimal, BeforeValidator(_amount), _AS_TEXT]
SentCount = Annotated[Decimal, BeforeValidator(_count), _AS_TEXT]
SentSeconds = Annotated[float, Field(ge=0), BeforeValidator(_seconds)]
SentId = Annotated[int, Field(ge=1), AsWhole, BeforeValidator(_without_hash)]
Symbol = Annotated[str, Field(max_length=500, description="from find_markets")]


class OnAccount(Result):
    account: str
    mode: Mode
    simulated: bool = Field(description="true: no money is real; fills and perhaps prices are simulated")


def on_account(call: Call) -> dict[str, Any]:
    """The fields of `OnAccount`."""
    about = call.about
    return {
        "account": about.account,
        "mode": about.mode,
        "simulated": about.simulated or about.mode != "live",
    }


def has_sides(instrument: InstrumentView) -> bool:
    return PAYOFFS[instrument.kind].has_two_sides


def side_if_any(instrument: InstrumentView, side: Side) -> Side | None:
    return side if has_sides(instrument) else None


def range_if_unknown(amount: Range) -> str | None:
    """In words, for an amount that is null because something has no price."""
    return None if amount.low_usd == amount.high_usd is not None else amount.text(signed=True)
