"""Arguments as models really send them. What has one meaning is taken; all else is refused by name."""

import re
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.model import Strict
from signoff_shared.money import MICRO, plain
from signoff_shared.text import clip

_NUMERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)", re.ASCII)
_LARGEST = 2**63 - 1  # that the store can look up


class Arguments(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @classmethod
    def read(cls, sent: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(sent)
        except ValidationError as invalid:
            errors = invalid.errors()
            names = dict.fromkeys(clip(str(error["loc"][0]), 100) for error in errors[:5] if error["loc"])
            raise Refusal(Code.INVALID_ARGUMENT, explain_invalid(errors, cls), fields=[*names]) from None

    @model_validator(mode="before")
    @classmethod
    def _blank_is_omitted(cls, sent: object) -> object:
        if not isinstance(sent, dict):  # a nested model's, which pydantic then refuses
            return sent
        known = {field.alias or name for name, field in cls.model_fields.items()}
        return {name: value for name, value in sent.items() if name not in known or value not in (None, "")}


class CamelArguments(Arguments):
    """As Nord's and ParlayX's tools spell them."""

    model_config = ConfigDict(alias_generator=to_camel)


def invalid(field: str, cause: str) -> Refusal:
    """For a mistake that shows only once the instrument is known."""
    return Refusal(Code.INVALID_ARGUMENT, f"{field}: {cause}", fields=[field])


def exact_number(sent: object) -> Decimal:
    """5, 5.0 and "5" are the same. A float is read as the digits that the agent wrote."""
    is_numeral = isinstance(sent, str) and _NUMERAL.fullmatch(sent.strip())
    if not is_numeral and type(sent) not in (int, float):
        raise ValueError("it must be a number, in plain digits")
    number = Decimal(str(sent))
    if not number.is_finite() or number.copy_abs() > _LARGEST:
        raise ValueError("it must be a finite number below 2^63")
    return number


def _whole_number(sent: object) -> int:
    if (number := exact_number(sent)) != int(number):
        raise ValueError("it must be a whole number")
    return int(number)


def _chance(sent: object) -> Decimal:
    is_percent = isinstance(sent, str) and sent.strip().endswith("%")
    number = exact_number(str(sent).strip()[:-1]) / 100 if is_percent else exact_number(sent)
    if not 0 <= number <= 1:
        advice = f". If you mean {plain(number)}%, send {plain(number / 100)}" if 1 < number <= 100 else ""
        raise ValueError(f"it is a chance from 0 to 1{advice * (not is_percent)}")
    return number.quantize(MICRO)


def _lower_case(sent: object) -> object:
    return sent.strip().lower() if isinstance(sent, str) else sent


AnyCase = BeforeValidator(_lower_case)
AsNumber = BeforeValidator(exact_number)
AsWhole = BeforeValidator(_whole_number)  # after any bounds, or they do not reach the schema
Positive = Annotated[int, Field(gt=0), AsWhole]
Probability = Annotated[
    Decimal, BeforeValidator(_chance), WithJsonSchema({"type": "number", "minimum": 0, "maximum": 1})
]
Cursor = Annotated[str | None, Field(max_length=1000, description="next_cursor of the page before")]
