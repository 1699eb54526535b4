"""What `signoff doctor` checks on the server's machine. It changes nothing, and a server may be running."""

import asyncio
import os
import shlex
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_server.alerts.checkup import check_alerts
from signoff_server.config import Config, load_config
from signoff_server.desk.runtime.audit import is_created
from signoff_server.desk.runtime.writer_lock import database_of
from signoff_server.onboarding.interview import can_expire
from signoff_server.phone.checkup import check_phone
from signoff_server.store.integrity import check_everything, check_writable
from signoff_server.venues.installed import outside_package
from signoff_server.venues.protocol import Connection, HasCheckup
from signoff_server.venues.registry import connect_adapter, try_simulated
from signoff_server.venues.remote.sealed import Seal, seal_again, seal_file
from signoff_server.venues.remote.settings import RemoteSettings
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.finding import Finding
from signoff_shared.home import Home
from signoff_shared.sealing import unwrap
from signoff_shared.text import counted

CHECKUP_WAITS_S = 30
LEAST_FREE_MB, LOW_FREE_MB = 100, 1000
_READ_OR_WRITE, _WRITE, _ANY = 0o6, 0o2, 0o7


@dataclass(frozen=True)
class Examination:
    home: list[Finding]
    accounts: dict[str, list[Finding]] = field(default_factory=dict)  # empty if config.toml cannot be read
    phone: list[Finding] = field(default_factory=list)


def examine(home: Home, clock: Clock, operator_key: Ed25519PrivateKey | None = None) -> Examination:
    try:
        home.config_file.stat()
        config = load_config(home.config_file)
    except FileNotFoundError:
        fix = "Run `signoff init`, or set SIGNOFF_HOME to the home that you use."
        return Examination([Finding.failed("config", f"There is no {home.config_file}.", fix)])
    except OSError as error:
        fix = "Run `signoff doctor` as the OS user that the server runs as."
        return Examination([Finding.failed("config", f"{home.config_file}: {error.strerror}.", fix)])
    except Refusal as refusal:
        failed = Finding.failed("config", refusal.cause, "Correct the file.")
        return Examination([failed, *_modes(home), _disk(home)])
    declared = Finding.ok(
        "config", f"{home.config_file} declares {counted(len(config.accounts), 'account')}."
    )
    findings = [declared, *_modes(home), _os_user(home, config), _store(home, config), _disk(home)]
    findings += check_alerts(home, config, clock)
    phone = asyncio.run(check_phone(config.phone)) if config.phone else []
    return Examination(findings, asyncio.run(_accounts(home, config, clock, operator_key)), phone)


def _key_files(settings: RemoteSettings, home: Path) -> list[Finding]:
    files = settings.secret_files(home).items()
    return [_mode(name, path, _READ_OR_WRITE, "600") for name, path in files if os.access(path, os.R_OK)]


def _modes(home: Home) -> list[Finding]:
    findings = [_mode("home", home.path, _ANY, "700"), _mode("config mode", home.config_file, _WRITE, "600")]
    if os.access(home.operator_file, os.F_OK):
        findings.append(_mode("operator file", home.operator_file, _READ_OR_WRITE, "600"))
    if os.access(home.push_key_file, os.F_OK):
        findings.append(_mode("push key", home.push_key_file, _READ_OR_WRITE, "600"))
    return findings


def _mode(check: str, path: Path, forbidden: int, wanted: str) -> Finding:
    if os.name != "posix":
        return Finding.warning(check, f"{path} has no mode to check here.", "Check who may open it.")
    mode, verb = stat.S_IMODE(path.stat().st_mode), "change" if forbidden == _WRITE else "open"
    detail, fix = f"{path} has mode {mode:03o}", f"Run `chmod {wanted} {shlex.quote(str(path))}`."
    if mode & forbidden:
        return Finding.failed(check, f"{detail}, which lets every user {verb} it.", fix)
    if mode >> 3 & forbidden:
        return Finding.warning(check, f"{detail}, which lets its group {verb} it.", fix)
    return Finding.ok(check, f"{detail}.")


def _os_user(home: Home, config: Config) -> Finding:
    """The server runs as the home's owner, and agents usually as the owner of the operator's file."""
    keyed = [
        name
        for name, settings in config.accounts.items()
        if isinstance(settings, RemoteSettings) and settings.environment != "paper" and not settings.sealed
    ]
    if not keyed:
        return Finding.ok("OS user", "Every account is on paper or sealed.")
    is_there = os.access(home.operator_file, os.F_OK)
    if not is_there or home.operator_file.stat().st_uid not in (home.path.stat().st_uid, 0):
        return Finding.ok("OS user", f"The server's OS user has no operator file at {home.operator_file}.")
    return Finding.warning(
        "OS user",
        "The server runs as the same OS user as its operator. An agent with a shell as that user can read "
        f"the keys of {', '.join(keyed)}, and trade without approval.",
        "Run `signoff account seal NAME`, or run the server as an OS user of its own (docs/running.md).",
    )


def _store(home: Home, config: Config) -> Finding:
    try:
        with database_of(home, config) as database:
            if database.exists():
                check_everything(database)
                check_writable(database)
            if is_created(database):
                return Finding.ok("store", f"{database.name} opens, and no damage was found in it.")
    except Refusal as refusal:
        return Finding.failed("store", refusal.cause, refusal.hint)
    fix = "Run `signoff init` for a new store, or `signoff restore FILE` for one that you have."
    return Finding.failed("store", f"{database.name} is not set up.", fix)


def _disk(home: Home) -> Finding:
    free_mb = shutil.disk_usage(home.path).free // 10**6
    detail = f"{free_mb:,} MB is free on the home's disk."
    if free_mb >= LOW_FREE_MB:
        return Finding.ok("disk", detail)
    fix = "Free some space. Signoff sends no order that it cannot first write down."
    return (Finding.failed if free_mb < LEAST_FREE_MB else Finding.warning)("disk", detail, fix)


async def _accounts(
    home: Home, config: Config, clock: Clock, operator_key: Ed25519PrivateKey | None
) -> dict[str, list[Finding]]:
    async def examine_one(name: str) -> list[Finding]:
        settings = config.accounts[name]
        if not isinstance(settings, RemoteSettings):
            if failure := await or_refusal(try_simulated(name, settings, clock)):
                return [Finding.failed("settings", failure.cause, failure.hint)]
            return [Finding.ok("venue", "It is simulated, and needs no key or network.")]
        files = _key_files(settings, home.path)
        try:
            if settings.needs_unlock:
                opened = _unsealed(name, settings, home.path, operator_key)
                files += _seal(name, settings, home.path, is_checked=opened is not None)
                if opened is None:
                    return files
                settings = opened
            connection = connect_adapter(name, settings, home.path, clock)
        except Refusal as refusal:
            return [*files, Finding.failed("settings", refusal.cause, refusal.hint)]
        try:
            return [*files, *await _checkup(connection), *_trading(connection, settings)]
        finally:
            await connection.venue.close()

    found = await asyncio.gather(*map(examine_one, config.accounts))
    return {
        name: [*_package(settings.venue), *findings]
        for (name, settings), findings in zip(config.accounts.items(), found, strict=True)
    }


def _package(venue: str) -> list[Finding]:
    if (package := outside_package(venue)) is None:
        return []
    return [Finding.ok("package", f"{package} registers its venue, and is not part of Signoff.")]


def _unsealed(
    name: str, settings: RemoteSettings, home: Path, operator_key: Ed25519PrivateKey | None
) -> RemoteSettings | None:
    """Settings to check the account with: from its seal or, until that is deleted, from the original."""
    seal = Seal.load(home, name)
    seal.check_destination(name, settings)
    if operator_key is None:
        return settings.model_copy(update={"sealed": False}) if _is_in_the_clear(settings, home) else None
    if (seal_key := unwrap(seal.copies, operator_key)) is None:
        raise Refusal(Code.BAD_SETUP, "Its key is not sealed for you.", hint=seal_again(name))
    return seal.open(name, settings, seal_key)


def _is_in_the_clear(settings: RemoteSettings, home: Path) -> bool:
    with suppress(Refusal):
        return all(settings.clear_secret(name, home) for name in settings.secret_names)
    return False


def _seal(name: str, settings: RemoteSettings, home: Path, *, is_checked: bool) -> list[Finding]:
    rest = "" if is_checked else " `signoff doctor --unlock` also checks it at the venue."
    findings = [Finding.ok("seal", f"Its key is sealed in {seal_file(home, name)}.{rest}")]
    if _is_in_the_clear(settings, home):
        where = ", ".join(map(str, settings.secret_files(home).values())) or "its environment variable"
        fix = f"Delete it. If it is a new key, first run `signoff account seal {name}`."
        findings.append(Finding.warning("clear copy", f"An agent can still read the key in {where}.", fix))
    if dict(settings).get("command"):
        detail = "Its command gets the key in its environment, which other programs of this OS user can read."
        findings.append(
            Finding.warning("command", detail, "Use base_url, or give the server its own OS user.")
        )
    return findings


async def _checkup(connection: Connection) -> list[Finding]:
    if not isinstance(connection.venue, HasCheckup):
        return [
            Finding.warning(
                "venue", "It has no checks of its own.", "Start the server; read `signoff status`."
            )
        ]
    fix = "Check this machine's network, and base_url if it is set. Then try again."
    try:
        async with asyncio.timeout(CHECKUP_WAITS_S):
            return await connection.venue.checkup()
    except TimeoutError:
        return [Finding.failed("venue", f"It did not answer in {CHECKUP_WAITS_S} s.", fix)]
    except Exception as error:  # one venue's surprise must not hide the other findings
        return [Finding.failed("venue", f"Its answer could not be used ({type(error).__name__}).", fix)]


def _trading(connection: Connection, settings: RemoteSettings) -> list[Finding]:
    if connection.mode == "paper":
        return [
            Finding.ok(
                "trading", "PAPER: orders fill here, against the real books, and never reach the venue."
            )
        ]
    if not connection.can_trade:
        return [Finding.ok("trading", f"{connection.mode.upper()}, and read-only until `trading = true`.")]
    offered = ["heartbeat", *["order_expiry_s"] * can_expire(dict(settings))]
    guards = {name: value for name, value in settings if name in offered}
    protection = connection.venue.capabilities.protection
    if guards and not any(guards.values()):
        resting = Finding.warning("resting orders", protection, f"Set {' or '.join(guards)} for the account.")
    else:
        resting = Finding.ok("resting orders", protection)
    return [Finding.ok("trading", f"{connection.mode.upper()}, and approved orders are sent."), resting]
