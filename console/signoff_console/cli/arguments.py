"""Arguments as people type them."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, TypeVar

import typer

from signoff_console.periods import days_of
from signoff_shared.money import parse_amount
from signoff_shared.parsing import NO_LIMIT, as_id, is_no_limit, parse_count, parse_price, parse_whole

T = TypeVar("T")


def _read(parse: Callable[[str], T], typed: str) -> T:
    try:
        return parse(typed)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def amount(typed: str) -> Decimal:
    return _read(parse_amount, typed)


def contracts(typed: str) -> Decimal:
    return _read(parse_count, typed)


def whole_number(typed: str) -> int:
    return _read(parse_whole, typed)


def price(typed: str) -> Decimal:
    return _read(parse_price, typed)


def amount_or_none(typed: str) -> Decimal | str:
    return NO_LIMIT if is_no_limit(typed) else amount(typed)


def contracts_or_none(typed: str) -> Decimal | str:
    return NO_LIMIT if is_no_limit(typed) else contracts(typed)


def percent_or_none(typed: str) -> Decimal | str:
    return contracts_or_none(typed.strip().removesuffix("%"))


def typed_days(typed: str, today: date, flag: str) -> tuple[date, date]:
    """The first and the last day of a day, a month or a year."""
    try:
        return days_of(typed, today)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=flag) from None


def row_id(typed: str) -> int:
    if (number := as_id(typed)) is None:
        raise typer.BadParameter(f"{typed!r} is not an id. Write it like 12 or '#12'.")
    return number


def order_id(typed: str) -> int:
    """Requests and orders are numbered apart, so request #5 need not be order 5."""
    if "#" in typed:
        problem = f"{typed!r} names a request, not an order."
    elif (number := as_id(typed)) is None:
        problem = f"{typed!r} is not an order id."
    else:
        return number
    raise typer.BadParameter(f"{problem} `signoff status` lists the resting orders with their ids.")


def given(**options: object) -> dict[str, Any]:
    """The options that were typed, as JSON: amounts as text, and "none" as null."""
    return {
        name: None if value == NO_LIMIT else f"{value:f}" if isinstance(value, Decimal) else value
        for name, value in options.items()
        if value is not None
    }


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. The journal keeps it.", show_default=False)]
RequestId = Annotated[
    int,
    typer.Argument(parser=row_id, metavar="ID", help="The request's id: 12, or '#12' in quotes."),
]
AccountName = Annotated[
    str | None, typer.Option("--account", metavar="NAME", help="May be left out while there is only one.")
]
NoPassphrase = Annotated[
    bool,
    typer.Option("--no-passphrase", help="Leave the key unlocked: whatever can read the file can approve."),
]
