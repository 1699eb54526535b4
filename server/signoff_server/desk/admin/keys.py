"""Unlock sealed accounts, and keep each seal open to the current operators and nobody else."""

from contextlib import closing
from time import time_ns

from signoff_server.desk.admin.accounts import HAS_CHANGED, add_new_accounts, enrol
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.execution.confirm_cancels import clear_orders
from signoff_server.desk.risk.mass_cancel import own_halt
from signoff_server.store.database import Store
from signoff_server.store.engines import Database
from signoff_server.store.principals import current_operators
from signoff_server.store.records import AccountRow
from signoff_server.store.tx import Tx
from signoff_server.venues.registry import connect
from signoff_server.venues.remote.sealed import Seal, sealed_accounts
from signoff_server.venues.remote.settings import RemoteSettings
from signoff_shared.api.actions import Outcome, ShareSeals, Unlock
from signoff_shared.api.keys import SealView
from signoff_shared.errors import Refusal, or_none
from signoff_shared.policy import Scope
from signoff_shared.text import counted


def operator_keys(tx: Tx) -> dict[str, str]:
    """Each public key that may open a seal, with its operator's name. A recovery code has one too."""
    rows = current_operators(tx)
    return {key: row.name for row in rows for key in (row.public_key, row.recovery_key) if key}


def stored_operator_keys(database: Database) -> dict[str, str]:
    with closing(Store(database, time_ns)) as store:
        return store.read_now(operator_keys)


async def load_accounts(desk: Desk) -> Outcome:
    problems, seals = await add_new_accounts(desk), []
    locked = {name for name, account in desk.accounts.items() if account.is_locked}
    for name in sorted({*locked, *sealed_accounts(desk.home.path)}):
        try:
            copies = Seal.load(desk.home.path, name).copies
            seals.append(SealView(account=name, is_locked=name in locked, copies=copies))
        except Refusal as refusal:
            problems += [f"{refusal.cause} {refusal.hint}"] * (name in locked)
    return Outcome(message=f"The server has {', '.join(desk.accounts)}.", seals=seals, unresolved=problems)


async def unlock(desk: Desk, who: Operator, action: Unlock) -> Outcome:
    """The keys themselves are the proof. They are neither signed nor journalled."""
    opened, problems = [], []
    async with desk.changing_accounts:
        for name, seal_key in action.seal_keys.items():
            if (account := desk.account(name)).is_locked:
                try:
                    await _open(desk, who, account, seal_key)
                    opened.append(account)
                except Refusal as refusal:
                    problems.append(f"{refusal.cause} {refusal.hint}")
    if not opened:
        return Outcome(message="No account was unlocked.", unresolved=problems)
    names = [account.name for account in opened]
    message = f"Unlocked {', '.join(names)}."
    cleared = await clear_orders(desk, opened, Scope(), message)
    if orders_left := [order for order in cleared.orders_left if order.account in names]:
        message += f" {counted(len(orders_left), 'order')} not yet canceled; Signoff keeps trying."
    return Outcome(message=message, orders_left=orders_left, unresolved=problems + cleared.unresolved)


async def _open(desk: Desk, who: Operator, account: Account, seal_key: str) -> None:
    name, home, locked = account.name, desk.home.path, account.venue
    settings = desk.config.accounts[name]
    assert isinstance(settings, RemoteSettings)
    connection = connect(name, Seal.load(home, name).open(name, settings, seal_key), home, desk.clock)

    def write(tx: Tx) -> None:
        enrol(desk, tx, Account(name, connection, desk.clock), settings)
        tx.record("account.unlocked", who.actor, f"{who.name} unlocked account {name}.", account=name)

    try:
        await desk.store.write(write)
    except Refusal:
        # A full disk must not hold up the cancels that are owed.
        stored = await or_none(desk.store.read(lambda tx: tx.get(AccountRow, name).fingerprint))
        if stored not in ("", connection.fingerprint):
            desk.halt_state.set(own_halt(Scope(account=name), "halted", HAS_CHANGED, desk.clock()))
    async with account.reconciling:  # else a pass that began locked would say so afterwards
        account.venue, account.fingerprint, account.problem = connection.venue, connection.fingerprint, None
    account.cancel_wakeup.set()
    account.reconcile_wakeup.set()
    await locked.close()


async def share_seals(desk: Desk, action: ShareSeals) -> Outcome:
    await follow_operators(desk, action.copies)
    return Outcome(message=f"Shared {counted(len(action.copies), 'sealed key')}.")


async def follow_operators(desk: Desk, added: dict[str, dict[str, str]]) -> None:
    """Add copies to each seal, and drop those of keys that were revoked or replaced, but never the last."""
    current, home = await desk.store.read(operator_keys), desk.home.path
    for name in sealed_accounts(home):
        try:
            seal = Seal.load(home, name)
        except Refusal:  # `unlock` and `doctor` name it
            continue
        kept = {key: copy for key, copy in (added.get(name, {}) | seal.copies).items() if key in current}
        if kept and kept != seal.copies:
            seal.model_copy(update={"copies": kept}).save(home, name)
