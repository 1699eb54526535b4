"""From answers and `--set` values to an account that the server will start with."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from signoff_server.config import Config
from signoff_server.onboarding.config_writer import append_account
from signoff_server.onboarding.questions import (
    EXPIRY,
    LOSS_CAP,
    Person,
    Setting,
    Value,
    names_a_source,
    paste_question,
    read_pasted,
    settings_of,
)
from signoff_server.onboarding.sealing import Sealed, clear_secrets, write_seal
from signoff_server.venues.installed import BrokenPackage, settings_class, venue_names
from signoff_server.venues.registry import connect_adapter, read_table, try_simulated
from signoff_server.venues.remote.sealed import seal_file
from signoff_server.venues.remote.settings import RemoteSettings
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.home import Home
from signoff_shared.orders import Mode
from signoff_shared.policy import Name
from signoff_shared.text import did_you_mean
from signoff_shared.typed import yes_or_no

T = TypeVar("T")

_NOTHING_CHANGED = "Correct it, and run the command again. config.toml is as it was."


@dataclass(frozen=True)
class NewAccount:
    name: str
    venue: str
    mode: Mode
    can_trade: bool
    protection: str | None  # None: a simulated account
    table: str  # as it was written
    max_daily_loss_usd: Decimal | None  # what a live account starts with
    has_key: bool
    sealed: Sealed | None


class Interview:
    """With no `person`, what is not `given` takes its usual value."""

    def __init__(self, home: Home, config: Config, person: Person | None) -> None:
        self._home, self._config, self._person = home, config, person
        self._earlier: dict[str, str] = {}  # the answer to each question, offered when it is asked again
        self._pasted: dict[str, str] = {}  # secrets, by name

    def add_account(
        self, name: str | None, venue: str | None, given: Mapping[str, str], seal_for: Mapping[str, str]
    ) -> NewAccount:
        """Its key is sealed for the operators' keys in `seal_for`, if there are any."""
        is_named_by_venue = name is None and venue is not None and not self._is_taken(venue.strip())
        venue = self._answer(f"Which venue: {', '.join(venue_names())}?", "", _venue, venue)
        if is_named_by_venue and not seal_file(self._home.path, venue).exists():
            name = venue
        name = self._answer("What should the account be called?", self._free_name(venue), self._name, name)
        _check_keys(venue, given)
        model = settings_class(venue)
        can_paste = self._is_at_terminal and issubclass(model, RemoteSettings) and model.has_one_line_secrets
        while True:
            table = self._table(
                venue, given, seal_file(self._home.path, name) if can_paste and seal_for else None
            )
            try:
                mode, can_trade, protection = self._try_out(name, table)
            except ValueError as error:
                self._object(
                    f"{error} Enter keeps an earlier answer." if self._is_at_terminal else str(error)
                )
            else:
                break
        settings, sealed = read_table(table), None
        has_key = isinstance(settings, RemoteSettings) and bool(settings.secret_names)
        if has_key and seal_for:
            sealed = write_seal(self._home, self._config, name, settings, seal_for, self._pasted)
            table["sealed"] = True
        try:
            written = append_account(self._home.config_file, name, table)
        except (Refusal, OSError):
            if sealed:
                sealed.file.unlink()
            raise
        cap_usd = dict(settings)[LOSS_CAP] if mode == "live" else None
        return NewAccount(name, venue, mode, can_trade, protection, written, cap_usd, has_key, sealed)

    @property
    def _is_at_terminal(self) -> bool:
        return self._person is not None and self._person.is_at_terminal

    def _table(self, venue: str, given: Mapping[str, str], seal: Path | None) -> dict[str, Value]:
        """With a `seal` to put it in, a secret can be pasted."""
        table: dict[str, Value] = {"venue": venue}
        settings, home = settings_of(venue), self._home.path
        for key, setting in settings.items():
            applies = can_expire(table) if key == EXPIRY else table.get("environment") != "paper"
            if key in given or (setting.is_asked and applies and key.replace("_file", "_env") not in given):
                # A setting with one choice is no question.
                typed = given.get(key, setting.usual if len(setting.choices) == 1 else None)
                is_pastable = typed is None and key.endswith("_file")
                pasted = self._paste(setting, table, seal) if seal and is_pastable else None
                table |= pasted or self._answer(
                    setting.question, setting.usual, partial(setting.read, home=home), typed
                )
        if "trading" in settings and "trading" not in given and table.get("environment") != "paper":
            is_live = table.get("environment") == "live"
            question = f"May agents trade with {'real' if is_live else 'its mock'} money already?"
            usual = "yes" if self._is_at_terminal and not is_live else "no"
            table["trading"] = self._answer(question, usual, yes_or_no, None)
        if table.get("environment") == "live" and LOSS_CAP not in given:
            cap = settings[LOSS_CAP]
            table |= self._answer(
                cap.question, cap.usual, partial(cap.read, home=home), None, is_optional=True
            )
        return dict(sorted(table.items(), key=lambda item: item[0] == "trading"))

    def _paste(self, setting: Setting, table: Mapping[str, Value], seal: Path) -> dict[str, Value]:
        """The keys that the answer sets. An empty answer sets none, unless a secret was pasted before."""
        assert self._person is not None
        secret = setting.name.removesuffix("_file")
        otherwise = "keeps the last one" if secret in self._pasted else "asks for a file or variable instead"
        while typed := self._person.ask_hidden(f"{paste_question(secret)} Enter {otherwise}.").strip():
            try:
                if names_a_source(typed):
                    source = setting.read(typed, self._home.path)
                    self._pasted.pop(secret, None)
                    return source
                self._pasted[secret] = read_pasted(typed, table)
                break
            except ValueError as error:
                self._person.tell(str(error))
        return {setting.name: seal.name} if secret in self._pasted else {}

    def _answer(
        self,
        question: str,
        usual: str,
        read: Callable[[str], T],
        typed: str | None,
        *,
        is_optional: bool = False,
    ) -> T:
        usual = self._earlier.get(question, usual)
        while True:
            answer = typed
            if answer is None:
                said = self._person.ask(question, usual, is_optional=is_optional) if self._person else ""
                answer = said.strip() or usual
            try:
                value = read(answer)
            except ValueError as error:
                self._object(str(error), is_final=typed is not None)
            else:
                self._earlier[question] = answer
                return value

    def _object(self, problem: str, *, is_final: bool = False) -> None:
        if self._person is None or is_final or not self._is_at_terminal:
            raise Refusal(Code.INVALID_ARGUMENT, problem, hint=_NOTHING_CHANGED) from None
        self._person.tell(problem)

    def _try_out(self, name: str, table: dict[str, Value]) -> tuple[Mode, bool, str | None]:
        """An account whose key cannot be loaded would stop the server from starting, for every account."""
        try:
            settings = read_table(table)
        except ValidationError as error:
            raise ValueError(explain_invalid(error.errors())) from None
        if not isinstance(settings, RemoteSettings):
            asyncio.run(try_simulated(name, settings, time.time_ns))
            return "paper", True, None
        try:
            if self._pasted:
                clear = clear_secrets(settings, self._home, self._pasted)
                settings = settings.model_copy(update={"sealed": True}).with_secrets(clear)
            connection = connect_adapter(name, settings, self._home.path, time.time_ns)
        except Refusal as refusal:
            if isinstance(refusal, BrokenPackage) or isinstance(refusal.__cause__, ModuleNotFoundError):
                raise  # no other answer would help
            cause = refusal.cause.removeprefix(f"config.toml, accounts.{name}: ")
            raise ValueError(f"{cause} {refusal.hint}") from None
        asyncio.run(connection.venue.close())
        if connection.mode == "paper":
            return "paper", table.get("trading") is not False, None
        return connection.mode, connection.can_trade, connection.venue.capabilities.protection

    def _is_taken(self, name: str) -> bool:
        return name.lower() in map(str.lower, self._config.accounts)

    def _free_name(self, venue: str) -> str:
        names = (venue, *(f"{venue}-{number}" for number in range(2, len(self._config.accounts) + 3)))
        return next(name for name in names if not self._is_taken(name))

    def _name(self, typed: str) -> str:
        try:
            name: str = TypeAdapter(Name).validate_python(typed.strip())
        except ValidationError:
            raise ValueError("A name is up to 32 letters, digits, dots, dashes and underscores.") from None
        if seal_file(self._home.path, name).exists() and not self._is_taken(name):
            path = seal_file(self._home.path, name)
            raise ValueError(f"{path} holds an earlier account's key. Delete it, or choose another name.")
        if self._is_taken(name):
            raise ValueError(f"config.toml already has an account called {name}. Choose another name.")
        return name


def can_expire(table: Mapping[str, object]) -> bool:
    """Unless an expiry is just what the venue would object to, as on an exchange that has none."""

    def is_valid(candidate: Mapping[str, object]) -> bool:
        with suppress(ValidationError):
            return bool(read_table(candidate))
        return False

    return is_valid({**table, EXPIRY: 3600}) or not is_valid(table)


def _venue(typed: str) -> str:
    if (venue := typed.strip().lower()) not in (names := venue_names()):
        raise ValueError(f"The venue is one of {', '.join(names)}.{did_you_mean(venue, names)}")
    return venue


def _check_keys(venue: str, given: Mapping[str, str]) -> None:
    settings = settings_of(venue)
    for key in given:
        if f"{key}_file" in settings:
            raise Refusal(
                Code.INVALID_ARGUMENT,
                f"{key} is a secret, and other programs can read a command line. Nothing was saved.",
                hint=f"Replace that key, and clear your shell's history. Set {key}_file or {key}_env, "
                "or add --ask.",
            )
        if key not in settings:
            cause = f"A {venue} account has no setting {key}.{did_you_mean(key, settings)}"
            raise Refusal(Code.INVALID_ARGUMENT, cause, hint=f"It has: {', '.join(settings)}.")
