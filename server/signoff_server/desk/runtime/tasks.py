"""The server's own tasks. Each account has its own, so a slow venue delays no other."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from signoff_server.desk.admin.accounts import watch_config
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.events import Wakeup
from signoff_server.desk.execution.dispatch import dispatch
from signoff_server.desk.execution.due_cancels import CancelWatch
from signoff_server.desk.exits.firing import fire_stops, read_protected_books
from signoff_server.desk.exits.flatten_rounds import go_on_flattening
from signoff_server.desk.marketdata.following import FOLLOW_EVERY_S, follow_next
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.posttrade.reconcile import reconcile
from signoff_server.desk.risk.mass_cancel import own_halt
from signoff_server.desk.runtime.timers import sweep
from signoff_server.desk.runtime.writer_lock import keep_claim, watch_for_damage
from signoff_server.store import journal_index
from signoff_server.store.failures import StoreFailure, Trouble
from signoff_server.venues.protocol import HasHeartbeat
from signoff_shared.errors import Refusal
from signoff_shared.policy import Scope
from signoff_shared.text import visible

log = logging.getLogger(__name__)

RETRY_S = 1.0
INDEX_EVERY_S = 5.0
RECONCILE_YIELDS_S = 15


@asynccontextmanager
async def keep_running(desk: Desk) -> AsyncIterator[dict[str, asyncio.Task[None]]]:
    tasks: dict[str, asyncio.Task[None]] = {}

    def start(
        name: str, step: Callable[[], Awaitable[object]], wakeup: Wakeup, pause_s: float, scope: Scope
    ) -> None:
        tasks[name] = asyncio.create_task(_repeat(desk, name, step, wakeup, pause_s, scope), name=name)

    start("timers", partial(sweep, desk), desk.timer_wakeup, RETRY_S, Scope())
    start("store", partial(watch_for_damage, desk), Wakeup(), RETRY_S, Scope())
    if desk.store.database.can_be_lost:
        start("lock", partial(keep_claim, desk), Wakeup(), RETRY_S, Scope())
    start("search index", partial(index_journal, desk), Wakeup(), INDEX_EVERY_S, Scope())
    start("config", partial(watch_config, desk), Wakeup(), RETRY_S, Scope())

    def start_tasks_of(account: Account) -> None:
        name, scope, poll_s = account.name, Scope(account=account.name), account.capabilities.poll_every_s
        start(f"dispatch {name}", partial(dispatch, desk, account), account.dispatch_wakeup, RETRY_S, scope)
        start(f"cancel {name}", CancelWatch(desk, account), account.cancel_wakeup, RETRY_S, scope)
        start(
            f"reconcile {name}", partial(_reconcile, desk, account), account.reconcile_wakeup, poll_s, scope
        )
        start(f"follow {name}", partial(follow_next, desk, account), Wakeup(), FOLLOW_EVERY_S, scope)
        start(f"stops {name}", partial(fire_stops, desk, account), account.stop_wakeup, RETRY_S, scope)
        start(f"stop prices {name}", partial(read_protected_books, desk, account), Wakeup(), poll_s, scope)
        start(f"flatten {name}", partial(go_on_flattening, desk, account), Wakeup(), poll_s, scope)
        if beat_s := account.capabilities.heartbeat_every_s:
            start(f"heartbeat {name}", partial(_beat, account), Wakeup(), beat_s, scope)

    desk.start_tasks_of = start_tasks_of
    for account in desk.accounts.values():
        start_tasks_of(account)
    try:
        yield tasks
    finally:
        desk.stopping.set()
        for account in desk.accounts.values():
            account.dispatch_wakeup.set()
        for name, task in tasks.items():
            if not name.startswith("dispatch"):  # a send under way finishes, so that its answer is stored
                task.cancel()
        await asyncio.gather(*tasks.values(), return_exceptions=True)
        for account in desk.accounts.values():
            await account.cancels.close()


async def index_journal(desk: Desk) -> float | None:
    """One block at a time, with a pause, so that orders do not wait while an old journal is indexed."""
    with suppress(StoreFailure):  # searches are then slower, which is no reason to halt
        if block := await desk.store.scan(journal_index.next_block):
            await desk.store.write(lambda tx: journal_index.add_block(tx, block))
            return 0.02
    return None


async def _reconcile(desk: Desk, account: Account) -> None:
    """A pass lists every resting order, and looks up each that has gone since."""
    await account.cancels.wait_out_backlog(RECONCILE_YIELDS_S)
    await reconcile(desk, account)


async def _beat(account: Account) -> None:
    await account.ask(venue_with(account, HasHeartbeat).heartbeat())


async def _repeat(
    desk: Desk, name: str, step: Callable[[], Awaitable[object]], wakeup: Wakeup, pause_s: float, scope: Scope
) -> None:
    """A step may return how many seconds to pause for."""
    last_failure = None
    while not desk.stopping.is_set():
        result, failure = None, None
        try:
            result = await step()
        except Refusal as refusal:
            if (failure := refusal.cause) != last_failure:
                log.warning("%s: %s", name, visible(failure))
            if isinstance(refusal, StoreFailure) and refusal.trouble is Trouble.FAULT:
                _halt_on_fault(desk, name, scope)
        except Exception as error:
            if (failure := repr(error)) != last_failure:
                log.exception("%s failed", name)
            _halt_on_fault(desk, name, scope)
        last_failure = failure
        await wakeup.wait(result if isinstance(result, float) else pause_s)


def _halt_on_fault(desk: Desk, name: str, scope: Scope) -> None:
    """What guards the orders is broken, so no more are sent. Cancels and the console go on."""
    if not any(halt.scope == scope and halt.level == "halted" for halt in desk.halt_state.halts):
        reason = f'The task "{name}" failed unexpectedly. The server\'s log has the cause.'
        desk.halt_state.set(own_halt(scope, "halted", reason, desk.clock()))
        desk.timer_wakeup.set()
