"""Enter an account in the store: at the start, at its unlock, or when config.toml gains it."""

import logging
from typing import Any

from signoff_server.config import load_config
from signoff_server.core.records import MarketQuery
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.marketdata.instruments import pin_outcomes
from signoff_server.desk.marketdata.markets import MarketData
from signoff_server.desk.posttrade.reconcile import reconcile
from signoff_server.desk.risk.limit_usage import account_limits
from signoff_server.desk.risk.mass_cancel import impose, own_halt
from signoff_server.store import ledger
from signoff_server.store.records import AccountRow
from signoff_server.store.tx import Tx
from signoff_server.venues.broken import BrokenVenue, broken_connection
from signoff_server.venues.installed import BrokenPackage
from signoff_server.venues.registry import AccountSettings, connect
from signoff_server.venues.remote.settings import RemoteSettings
from signoff_shared.api.keys import LOCKED
from signoff_shared.clock import Clock
from signoff_shared.errors import Refusal, or_none
from signoff_shared.home import Home
from signoff_shared.money import usd
from signoff_shared.policy import Scope, changed
from signoff_shared.text import visible

log = logging.getLogger(__name__)

HAS_CHANGED = "Its venue, environment, host or key has changed."


def open_account(name: str, settings: AccountSettings, home: Home, clock: Clock) -> Account:
    try:
        account = Account(name, connect(name, settings, home.path, clock), clock)
        account.problem = LOCKED if account.is_locked else None
    except BrokenPackage as fault:
        log.error("Account %s cannot be used. %s %s", name, visible(fault.cause), fault.hint)
        account = Account(name, broken_connection(settings.venue, fault), clock)
        account.problem = fault.cause
    return account


def enrol(desk: Desk, tx: Tx, account: Account, settings: AccountSettings | None) -> None:
    """Store a new account, and halt one that is no longer what it was.

    A locked account has no fingerprint, so its key is compared when it is unlocked.
    """
    pin_outcomes(tx, account)
    row = tx.find(AccountRow, account.name)
    if row is not None and isinstance(account.venue, BrokenVenue):
        account.mode = row.mode  # it cannot say, and a wrong guess would reset its books
    identity: dict[str, Any] = {"venue": account.venue_name, "mode": account.mode}
    was_live = row is not None and row.mode == "live"
    if row is None:
        row = tx.add(AccountRow(name=account.name, fingerprint="", **identity))
        ledger.reset_books(tx, row)
    is_elsewhere = (row.venue, row.mode) != (account.venue_name, account.mode)
    if is_elsewhere:
        ledger.reset_books(tx, row)
        row.sqlmodel_update(identity | {"fingerprint": ""})
    if is_elsewhere or (account.fingerprint and row.fingerprint not in ("", account.fingerprint)):
        impose(desk, tx, own_halt(Scope(account=account.name), "halted", HAS_CHANGED, tx.now_ns))
    row.fingerprint = account.fingerprint or row.fingerprint
    if account.mode == "live" and not was_live and isinstance(settings, RemoteSettings):
        _cap_daily_loss(tx, row, settings)
    if account.is_locked:
        summary = f"Account {account.name} is locked: nothing is sent or canceled until `signoff unlock`."
        tx.record("account.locked", SIGNOFF, summary, account=account.name)


def _cap_daily_loss(tx: Tx, row: AccountRow, settings: RemoteSettings) -> None:
    limits, cap_usd = account_limits(tx, row.name), settings.initial_daily_loss_usd
    if limits.max_daily_loss_usd is None and cap_usd is not None:
        row.limits = changed(limits, {"max_daily_loss_usd": str(cap_usd)}).model_dump(mode="json")
        summary = f"Live account {row.name} starts with a daily loss cap of {usd(cap_usd)}."
        tx.record("limits.changed", SIGNOFF, summary, account=row.name, data={"limits": row.limits})


async def preload(desk: Desk, account: Account) -> None:
    """A simulated venue answers at once, so its ids and figures can be there for the first caller."""
    if account.capabilities.simulated:
        await or_none(MarketData(desk, account.name).list_markets(MarketQuery()))
        await or_none(reconcile(desk, account))


async def watch_config(desk: Desk) -> None:
    """For `account add` by a user who cannot call the server, and for a table written by hand."""
    try:
        changed_at_ns = desk.home.config_file.stat().st_mtime_ns
    except OSError:  # an editor may be replacing it
        return
    if changed_at_ns != desk.config_changed_at_ns:
        desk.config_changed_at_ns = changed_at_ns
        for problem in await add_new_accounts(desk):
            log.warning("%s", visible(problem))


async def add_new_accounts(desk: Desk) -> list[str]:
    """Start the accounts that config.toml has gained, and change no other. Returns what went wrong."""
    problems = []
    async with desk.changing_accounts:
        try:
            declared = load_config(desk.home.config_file).accounts
        except Refusal as refusal:
            return [refusal.cause]
        for name, settings in declared.items():
            if name.lower() not in map(str.lower, desk.accounts):
                try:
                    await _add(desk, name, settings)
                except Refusal as refusal:
                    problems.append(f"The server cannot use account {name}. {refusal.cause} {refusal.hint}")
    return problems


async def _add(desk: Desk, name: str, settings: AccountSettings) -> None:
    account = open_account(name, settings, desk.home, desk.clock)
    if isinstance(account.venue, BrokenVenue):
        raise account.venue.fault

    def write(tx: Tx) -> None:
        summary = f"Added account {name}: {account.venue_name}, {account.mode.upper()}."
        tx.record("account.added", SIGNOFF, summary, account=name)
        enrol(desk, tx, account, settings)

    try:
        await desk.store.write(write)
    except BaseException:
        await account.venue.close()
        raise
    await desk.store.earlier_reads()  # one of them would find the account, and no row for it
    # New dicts, since the store's threads may be reading the old ones.
    desk.config = desk.config.model_copy(update={"accounts": desk.config.accounts | {name: settings}})
    desk.accounts = desk.accounts | {name: account}
    desk.start_tasks_of(account)
    await preload(desk, account)
