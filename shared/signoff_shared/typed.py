"""Settings as people type them: "Kalshi" for kalshi, "900" or "15m" for 900, "yes" for true."""

import re
import shlex
import tomllib
from decimal import Decimal
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import ValidationError, model_validator
from pydantic_core import InitErrorDetails

from signoff_shared.model import Strict
from signoff_shared.money import parse_amount

YES, NO = ("y", "yes", "true", "on", "1"), ("n", "no", "false", "off", "0", "none")
_UNITS_S = {
    spelling: length_s
    for length_s, spellings in [
        (1, "s sec second"),
        (60, "m min minute"),
        (3600, "h hr hour"),
        (86400, "d day"),
    ]
    for spelling in spellings.split()
}

# What a line that TOML refuses may hold, and the cure. The line is not quoted, since it may hold a key.
_SLIPS = {
    r"^\s*```": "Remove the ``` lines",
    r"[\u00a0\u200b\u202f\u3000]": "It has an unusual space. Type the line again",
    r"[\u2018\u2019\u201c\u201d]": 'Use straight quotes, like "this"',
    r'".*\\': "Put a value that has a backslash in 'single quotes'",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true or false in lower case",
    r"""=\s*(?!(true|false|[\d_.]+)\s*(#|$))[^\s"'\[{]""": 'Put the value in "quotes"',
    r"^\s*\w+\s*:": "Write key = value",
}


def read_toml(path: Path) -> dict[str, Any]:
    """It raises `OSError`, or a `ValueError` whose words name the mistake."""
    try:
        return tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise ValueError("it is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1 if number else -1]
        cure = next((f" {cure}." for slip, cure in _SLIPS.items() if re.search(slip, line)), "")
        raise ValueError(f"it is not valid TOML: {error}.{cure}") from None


class Typed(Strict):
    """A table in a file that a person writes."""

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        meant, errors = dict(table), list[InitErrorDetails]()
        for name in (name for name in table if name in cls.model_fields):
            try:
                meant[name] = as_meant(name, cls.model_fields[name].annotation, table[name])
            except ValueError as error:
                errors.append({"type": "value_error", "loc": (name,), "input": None, "ctx": {"error": error}})
        if errors:
            raise ValidationError.from_exception_data(cls.__name__, errors)
        return meant


def as_meant(name: str, annotation: Any, value: Any) -> Any:
    """The value in its setting's type. A `ValueError` never quotes it, since it may be a key."""
    kinds = _kinds(annotation)
    if isinstance(value, str):
        text = value.strip()
        if type(None) in kinds and kinds & {int, Decimal} and text.lower() == "none":
            return None
        if Literal in kinds:
            return text.lower()
        if bool in kinds:
            return yes_or_no(text)
        if int in kinds and name.endswith("_s") and not name.endswith("_per_s"):
            return _seconds(text)
        if kinds & {int, Decimal}:
            return as_meant(name, annotation, _number(text.removesuffix("%" * name.endswith("_percent"))))
        if list in kinds:
            return shlex.split(text) if name == "command" else [text]
        return text
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        if bool in kinds:
            return yes_or_no(str(value))
        if int in kinds and Decimal(value).is_finite() and value == int(value):
            return int(value)
        if str in kinds:  # TOML has read 0x12 or 1e5 as a number, and its spelling is lost
            raise ValueError("put it in quotes")
    return value


def yes_or_no(typed: str) -> bool:
    if typed.strip().lower() not in (*YES, *NO):
        raise ValueError("answer yes or no")
    return typed.strip().lower() in YES


def _kinds(annotation: Any) -> set[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        return _kinds(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return set().union(*map(_kinds, get_args(annotation)))
    return {origin or annotation}


def _number(typed: str) -> Decimal:
    try:
        return -parse_amount(typed[1:]) if typed.startswith("-") else parse_amount(typed)
    except ValueError:
        raise ValueError("write a number, like 250 or 1,000") from None


def _seconds(typed: str) -> int:
    match = re.fullmatch(r"(\d{1,9}|\d{1,3}(?:,\d{3}){1,2})\s*([a-z]+?)?s?", typed.lower(), re.ASCII)
    if not match or (match[2] or "s") not in _UNITS_S or typed.lower().endswith("ms"):
        raise ValueError("write it like 3600, 90m, 8h or 2d")
    return int(match[1].replace(",", "")) * _UNITS_S[match[2] or "s"]
