"""A venue's settings as questions, and what people type as values. No answer is quoted: it may be a key."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, Protocol, cast

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from signoff_server.venues.installed import settings_class
from signoff_shared.errors import explain_invalid
from signoff_shared.money import plain
from signoff_shared.typed import NO, YES, as_meant

Value = str | int | bool | list[str]

EXPIRY, USUAL_EXPIRY = "order_expiry_s", "1h"
LOSS_CAP = "initial_daily_loss_usd"


class Person(Protocol):
    is_at_terminal: bool  # else answers are piped in, and none can be hidden or asked for again

    def ask(self, question: str, usual: str, *, is_optional: bool) -> str:
        """With `is_optional`, piped answers may have run out."""

    def ask_hidden(self, question: str) -> str: ...

    def tell(self, problem: str) -> None: ...


@dataclass(frozen=True)
class Setting:
    name: str
    field: FieldInfo

    @property
    def schema(self) -> dict[str, Any]:
        whole = TypeAdapter(self.field.rebuild_annotation()).json_schema()
        first: dict[str, Any] = whole.get("anyOf", [whole])[0]
        return first

    @property
    def choices(self) -> list[str]:
        return list(self.schema.get("enum") or ([self.schema["const"]] if "const" in self.schema else []))

    @property
    def is_asked(self) -> bool:
        """A number or switch with a default is tuning. A secret's one question also covers its `_env`."""
        if self.name in ("venue", "trading") or self.name.endswith("_env") or not self.field.description:
            return False
        if self.name.endswith("_url"):
            return self.name == "base_url"
        is_open = self.field.is_required() or self.field.default is None
        return is_open or bool(self.choices) or self.name == "heartbeat"

    @property
    def usual(self) -> str:
        """What an empty answer means."""
        if self.name == EXPIRY:
            return USUAL_EXPIRY
        if len(self.choices) == 1:
            return self.choices[0]
        default = self.field.default
        if isinstance(default, bool):
            return "yes" if default else "no"
        return str(default) if isinstance(default, str | Decimal) else ""

    @property
    def question(self) -> str:
        words = self.field.description or self.name
        if self.name == EXPIRY:
            return f"{words} (laptops sleep; write it like 90m or 8h, or none)"
        if self.name.endswith("_file"):
            return f"{words} (a path, or $NAME for an environment variable; never the key itself)"
        return words if all(choice in words for choice in self.choices) else f"{words} ({_or(self.choices)})"

    def read(self, typed: str, home: Path) -> dict[str, Value]:
        """The keys that an answer sets. It raises `ValueError`, with a sentence that names the setting."""
        name, typed = self.name, typed.strip()
        try:
            if not typed.isprintable():
                raise ValueError("it holds a line break or another control character")
            if not typed and self.field.is_required():
                raise ValueError("it is needed")
            if not typed or (typed.lower() in NO and typed != "0" and self.field.default is None):
                return {}
            if name == LOSS_CAP and typed.lower() in NO and typed != "0":
                return {name: "none"}
            if name.endswith("_env") or (name.endswith("_file") and typed.startswith("$")):
                return {f"{name.rpartition('_')[0]}_env": _variable(typed)}
            value = _file(typed, home) if name.endswith("_file") else self._value(typed)
            TypeAdapter(self.field.rebuild_annotation()).validate_python(value)
        except ValidationError as error:
            raise ValueError(f"{name}: {explain_invalid(error.errors())}") from None
        except ValueError as error:
            raise ValueError(f"{name}: {error}.") from None
        return {name: value}

    def _value(self, typed: str) -> Value:
        if self.name == EXPIRY and typed.lower() in YES and not typed.isdigit():
            typed = USUAL_EXPIRY
        is_list = self.schema.get("type") == "array"
        value = as_meant(self.name, self.field.annotation, typed if is_list else _unquoted(typed))
        if isinstance(value, Decimal):
            return int(value) if value == int(value) else plain(value)
        return cast(Value, value)


def settings_of(venue: str) -> dict[str, Setting]:
    """The environment first, since it decides what else is asked."""
    fields = sorted(settings_class(venue).model_fields.items(), key=lambda item: item[0] != "environment")
    return {name: Setting(name, field) for name, field in fields if name not in ("venue", "sealed")}


def paste_question(secret: str) -> str:
    return f"Paste the {secret.replace('_', ' ')}. It is not shown, and is saved only under seal."


def read_pasted(typed: str, table: Mapping[str, object]) -> str:
    secret = _unquoted(typed.strip()).strip()
    if not secret or not secret.isprintable():
        raise ValueError("That is empty, or holds a control character. Copy the key again.")
    if same := next((key for key, value in table.items() if value == secret), None):
        raise ValueError(f"That is the {same}, not the secret. Copy the secret.")
    return secret


def names_a_source(typed: str) -> bool:
    """Whether it is a file or a variable, given where the key itself was asked for."""
    text = _unquoted(typed.strip())
    return text.startswith(("$", "~/", "./", "../")) or os.path.isfile(text)  # noqa: PTH113


def _variable(typed: str) -> str:
    name = _unquoted(typed).strip("${}")
    if name not in os.environ:
        raise ValueError("no environment variable of that name is set here. Give its name, not its value")
    return name


def _file(typed: str, home: Path) -> str:
    """config.toml takes a path from the home, and a person means one from where they are."""
    path = _unquoted(typed)
    spellings = [os.path.expanduser(each) for each in (path, path.replace("\\ ", " "))]  # noqa: PTH111
    places = [(folder / each).absolute() for each in spellings for folder in (Path.cwd(), home)]
    found = {place.resolve(): place for place in places if os.path.isfile(place)}  # noqa: PTH113
    if not found:
        raise ValueError("there is no such file. Save the key in a file, and give that file's path")
    if len(found) > 1:
        raise ValueError("both this folder and the home have a file of that name. Give the whole path")
    [place] = found.values()
    return str(place.relative_to(home) if place.is_relative_to(home) else place)


def _unquoted(typed: str) -> str:
    """As a value copied from config.toml has them, or a file dropped on a terminal."""
    return typed[1:-1] if len(typed) > 1 and typed[0] == typed[-1] and typed[0] in "'\"" else typed


def _or(choices: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))
