"""Make a desk's store, and open the desk on it. Whatever a crash left half done is ended before any call."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from typing import Any, TypeVar

from signoff_server.config import Config
from signoff_server.desk.admin.accounts import enrol, open_account, preload
from signoff_server.desk.admin.operators import operator_token
from signoff_server.desk.admin.shutdown import unguarded_orders
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.confirm_tokens import ConfirmTokens
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.events import Events
from signoff_server.desk.context.halt_state import HaltState
from signoff_server.desk.context.principals import Principals, read_agents, read_operators, read_phones
from signoff_server.desk.execution.dispatch import void_approved, void_unsent
from signoff_server.desk.exits.flatten_rounds import load_flattens
from signoff_server.desk.posttrade.corporate_actions import load_actions
from signoff_server.desk.posttrade.pnl import load_marks, save_marks
from signoff_server.desk.posttrade.reconcile import abandon_sends
from signoff_server.desk.risk.mass_cancel import impose, own_halt
from signoff_server.desk.runtime.backups import halt_if_restored, migrate_with_backup
from signoff_server.desk.runtime.timers import end_deadlines, end_what_is_due, save_last_seen
from signoff_server.desk.runtime.writer_lock import claim, halt_if_damaged
from signoff_server.store import ledger
from signoff_server.store.database import Store
from signoff_server.store.engines import Database
from signoff_server.store.failures import StoreFailure, Trouble
from signoff_server.store.principals import stored_halts, the_server
from signoff_server.store.records import OperatorRow, ServerRow
from signoff_server.store.requests import requests_in
from signoff_server.store.schema import migrate
from signoff_server.store.tx import Tx
from signoff_shared import VERSION
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.home import Home
from signoff_shared.journal import GENESIS_HASH, Head, sha256
from signoff_shared.orders import State
from signoff_shared.policy import Scope
from signoff_shared.text import counted

T = TypeVar("T")


def _random_secret() -> str:
    return secrets.token_hex(16)


def create_desk(
    database: Database,
    clock: Clock,
    operator: str,
    public_key: str,
    recovery_key: str,
    new_secret: Callable[[], str] = _random_secret,
) -> str:
    """Returns the first operator's token."""
    token, server_id = operator_token(new_secret()), new_secret()

    def write(tx: Tx) -> None:
        if the_server(tx):
            raise Refusal(
                Code.ALREADY_EXISTS,
                f"{database.name} is set up already.",
                hint="Run `signoff` to use it, or set SIGNOFF_HOME to another folder.",
            )
        keys: dict[str, Any] = {"public_key": public_key, "recovery_key": recovery_key}
        tx.add(ServerRow(server_id=server_id))
        tx.add(OperatorRow(name=operator, token_hash=sha256(token), created_at_ns=tx.now_ns, **keys))
        data = {"server_id": server_id, "operator": operator, **keys}
        tx.record("server.created", SIGNOFF, f"Signoff was set up, with operator {operator}.", data=data)

    claim(database)
    migrate(database)
    with closing(Store(database, clock)) as store:
        store.write_now(write)
    return token


@asynccontextmanager
async def open_desk(home: Home, config: Config, database: Database, clock: Clock) -> AsyncIterator[Desk]:
    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(Store(database, clock)))
        with _despite_damage(store):
            migrate_with_backup(home, database, clock())
        store.start_checking()
        accounts: dict[str, Account] = {}
        stack.push_async_callback(lambda: _close_venues(accounts))
        for name, settings in config.accounts.items():
            accounts[name] = open_account(name, settings, home, clock)
        desk = await take_over(home, config, store, accounts, clock, _random_secret)
        await asyncio.gather(*(preload(desk, each) for each in accounts.values()))
        try:
            yield desk
        finally:
            accounts = desk.accounts  # with those that were added meanwhile
            await or_none(store.write(lambda tx: _hand_over(desk, tx)))


async def _close_venues(accounts: dict[str, Account]) -> None:
    await asyncio.gather(*(account.venue.close() for account in accounts.values()))


async def take_over(
    home: Home,
    config: Config,
    store: Store,
    accounts: dict[str, Account],
    clock: Clock,
    new_secret: Callable[[], str],
) -> Desk:
    """A damaged store gives a halted desk, so long as its operators can be read: a halt needs no more."""

    async def read(work: Callable[[Tx], T]) -> T | None:
        with _despite_damage(store):
            return await store.read(work)
        return None

    server, operators = await read(the_server), await read(read_operators)
    if store.damage and operators is None:
        hint = "Cancel resting orders at the venues themselves. Then `signoff restore` your newest backup."
        raise Refusal(Code.STORE_UNAVAILABLE, store.damage.cause, hint=hint)
    if server is None and not store.damage:
        raise Refusal(Code.BAD_SETUP, f"{home.path} is not set up.", hint="Run `signoff init`.")
    principals, halts = (
        Principals(await read(read_agents) or {}, operators or {}, await read(read_phones) or {}),
        await read(stored_halts) or [],
    )
    head = await read(Tx.head) or Head(seq=0, hash=GENESIS_HASH)
    desk = Desk(
        server_id=server.server_id if server else "",
        home=home,
        config=config,
        store=store,
        clock=clock,
        new_secret=new_secret,
        accounts=accounts,
        principals=principals,
        halt_state=HaltState(home.path, halts),
        events=Events(head),
        opened_at_seq=head.seq,
        tokens=ConfirmTokens(lambda: store.clock.read()[1]),
    )
    store.on_entries = desk.events.publish
    with _despite_damage(store):
        await store.write(lambda tx: _tidy_up(desk, tx))
    halt_if_damaged(desk)
    return desk


@contextmanager
def _despite_damage(store: Store) -> Iterator[None]:
    try:
        yield
    except StoreFailure as failure:
        if failure.trouble is not Trouble.DAMAGED:
            raise
        store.note_damage(store.damage or failure)


def _tidy_up(desk: Desk, tx: Tx) -> None:
    was_set_back = desk.store.clock.was_set_back_while_down(tx)
    data = {"version": VERSION, **desk.store.clock.boot()}
    tx.record("server.started", SIGNOFF, f"Signoff {VERSION} started.", data=data)
    ledger.rebuild_where_needed(tx)
    abandon_sends(desk, tx, "The server stopped while it was being sent.")
    halt_if_restored(desk, tx)  # first: in a backup, an approved request may have been sent since
    void_approved(tx, "The server stopped between its approval and its sending.")
    if desk.halt_state.was_set_at_start:
        reason = "A halt could not be recorded before the server stopped, so everything is halted."
        latched = own_halt(Scope(), "halted", reason, tx.now_ns)
        impose(desk, tx, latched)
        tx.after_commit(lambda: desk.halt_state.saved(latched))
    for account in desk.accounts.values():
        enrol(desk, tx, account, desk.config.accounts.get(account.name))
        load_marks(tx, account)
        load_actions(tx, account)
    load_flattens(desk, tx)
    for stored in requests_in(tx, State.PENDING):
        if stored.request.account not in desk.accounts:
            void_unsent(tx, stored, "Its account is no longer in config.toml.")
    if was_set_back:
        end_deadlines(desk, tx)
    end_what_is_due(desk, tx)


def _hand_over(desk: Desk, tx: Tx) -> None:
    save_last_seen(desk, tx)
    for account in desk.accounts.values():
        save_marks(tx, account)
    void_approved(tx, "The server was shutting down.")
    who, count = desk.stopped_by, unguarded_orders(tx)
    summary = "Signoff stopped" + (f", leaving {counted(count, 'order')} unguarded." if count else ".")
    data = desk.store.clock.boot() | (who.proof if who else {})
    tx.record("server.stopped", who.actor if who else SIGNOFF, summary, data=data)
