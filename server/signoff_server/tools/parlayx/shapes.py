"""ParlayX's spelling: decimal strings in dollars, and upper-case words."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainSerializer, WithJsonSchema

from signoff_server.tools.arguments import AsNumber, CamelArguments
from signoff_shared.money import MICRO, plain

_AS_STRING = WithJsonSchema({"type": "string"})


class Sent(CamelArguments):
    """ParlayX's SDK takes snake_case names too."""

    model_config = ConfigDict(validate_by_name=True)


def _amount(sent: Decimal) -> Decimal:
    if sent < 0 or sent % MICRO:
        raise ValueError("it must not be negative, and has at most six decimal places")
    return sent


def _above_zero(sent: Decimal) -> Decimal:
    if not sent:
        raise ValueError("it must be above zero")
    return sent


def _price(sent: Decimal) -> Decimal:
    if not 0 < sent < 1:
        advice = f'. If you mean {plain(sent)} cents, send "{plain(sent / 100)}"' if 1 <= sent < 100 else ""
        raise ValueError(f"it is dollars a share, above 0 and below 1{advice}")
    return sent


def _upper_case(sent: object) -> object:
    return sent.strip().upper() if isinstance(sent, str) else sent


AnyCase = BeforeValidator(_upper_case)
Amount = Annotated[Decimal, AsNumber, AfterValidator(_amount), _AS_STRING]
Size = Annotated[Amount, AfterValidator(_above_zero), _AS_STRING]
Price = Annotated[Amount, AfterValidator(_price), _AS_STRING]
# Strict, since a token id sent as a JSON number has lost digits on its way.
Name = Annotated[str, Field(strict=True, max_length=200), AfterValidator(str.strip)]
PageToken = Annotated[str | None, Field(max_length=1000, description="nextPageToken of the page before")]

# ParlayX gives balances and stakes as JSON numbers. They are exact until the moment that they are written.
Dollars = Annotated[Decimal, PlainSerializer(float, return_type=float)]
Status = Literal["PENDING", "SUBMITTED", "OPEN", "FILLED", "CANCELLED", "REJECTED"]
Direction = Literal["BUY", "SELL"]
