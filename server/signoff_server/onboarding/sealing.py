"""Seal the key of an account that config.toml declares."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from signoff_server.config import Config
from signoff_server.onboarding.config_writer import mark_sealed
from signoff_server.onboarding.questions import Person, paste_question, read_pasted
from signoff_server.venues.registry import AccountSettings, connect_adapter
from signoff_server.venues.remote.sealed import Seal, seal_file
from signoff_server.venues.remote.settings import RemoteSettings
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.home import Home
from signoff_shared.text import clip, did_you_mean


@dataclass(frozen=True)
class Sealed:
    file: Path
    operators: list[str]  # who can open it
    clear_files: list[Path]  # these hold the key in the clear, and no other account needs them
    clear_variables: list[str]
    is_still_needed_in_the_clear: bool  # by another account
    seal_key: str = field(repr=False)


def seal_account(
    home: Home, config: Config, name: str, operator_keys: Mapping[str, str], person: Person | None
) -> Sealed:
    """A secret that was pasted is asked for again."""
    if name not in config.accounts:
        cause = f"config.toml has no account named {clip(name, 40)}.{did_you_mean(name, config.accounts)}"
        raise Refusal(Code.NOT_FOUND, cause, hint=f"It has {', '.join(config.accounts)}.")
    settings = config.accounts[name]
    pasted = {}
    if person and isinstance(settings, RemoteSettings):
        for secret in filter(settings.is_pasted, settings.secret_names):
            try:
                pasted[secret] = read_pasted(person.ask_hidden(paste_question(secret)), dict(settings))
            except ValueError as error:
                raise Refusal(Code.INVALID_ARGUMENT, str(error), hint="The seal is as it was.") from None
    sealed = write_seal(home, config, name, settings, operator_keys, pasted)
    if not dict(settings)["sealed"]:
        mark_sealed(home.config_file, name)
    return sealed


def write_seal(
    home: Home,
    config: Config,
    name: str,
    settings: AccountSettings,
    operator_keys: Mapping[str, str],
    pasted: Mapping[str, str],
) -> Sealed:
    """The seal is opened and its key loaded before it is saved, since the original is about to be deleted."""
    if isinstance(settings, RemoteSettings) and settings.secret_names:
        settings = settings.model_copy(update={"sealed": True})
    else:
        raise Refusal(Code.INVALID_ARGUMENT, f"Account {name} uses no key.", hint="There is nothing to seal.")
    try:
        clear = clear_secrets(settings, home, pasted)
    except Refusal as refusal:
        if not seal_file(home.path, name).exists():
            raise
        cause = f"Account {name} has a sealed key already, which stays. For a new one: {refusal.cause}"
        hint = "Put the new key where config.toml says." if _sources(settings, home) else refusal.hint
        raise Refusal(refusal.code, cause, hint=hint) from None
    seal, seal_key = Seal.make(settings, clear, operator_keys)
    connection = connect_adapter(name, seal.open(name, settings, seal_key), home.path, time.time_ns)
    asyncio.run(connection.venue.close())
    seal.save(home.path, name)
    others = [each for other, each in config.accounts.items() if other != name]
    needed = {
        source
        for each in others
        if isinstance(each, RemoteSettings) and each.secret_names and not each.sealed
        for source in _sources(each, home)
    }
    return Sealed(
        file=seal_file(home.path, name),
        operators=sorted(set(operator_keys.values())),
        clear_files=[
            path for path in settings.secret_files(home.path).values() if path.resolve() not in needed
        ],
        clear_variables=[variable for variable in _variables(settings) if variable not in needed],
        is_still_needed_in_the_clear=not needed.isdisjoint(_sources(settings, home)),
        seal_key=seal_key,
    )


def clear_secrets(settings: RemoteSettings, home: Home, pasted: Mapping[str, str]) -> dict[str, str]:
    return {
        name: pasted.get(name) or settings.clear_secret(name, home.path) for name in settings.secret_names
    }


def _sources(settings: RemoteSettings, home: Home) -> list[Path | str]:
    return [*map(Path.resolve, settings.secret_files(home.path).values()), *_variables(settings)]


def _variables(settings: RemoteSettings) -> list[str]:
    return [value for key, value in settings if key.endswith("_env") and value]
