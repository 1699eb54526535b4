"""See the cancels of a halt or a revocation through, and check at the venues that nothing is left."""

import asyncio
from dataclasses import dataclass, field

from signoff_server.desk.context.account import Account
from signoff_server.desk.context.cancel_queue import Progress, all_done, current_progress
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.views import order_view
from signoff_server.desk.execution.cancel import views_after_cancels
from signoff_server.desk.execution.due_cancels import Due, queue_due
from signoff_server.desk.posttrade.reconcile import catch_up
from signoff_server.store.orders import resting_orders
from signoff_server.store.tx import Tx
from signoff_server.venues.remote.throttle import as_exit
from signoff_shared.api.views import OrderView
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.policy import Scope
from signoff_shared.text import counted

QUIET_S = 6  # once no cancel is confirmed for this long the operator is answered, and the tries go on
_FRUITLESS_ROUNDS = 3


@dataclass
class Cleared:
    orders_left: list[OrderView] = field(default_factory=list)
    left_count: int = 0  # it includes those that the store cannot show
    unresolved: list[str] = field(default_factory=list)


async def clear_orders(desk: Desk, accounts: list[Account], scope: Scope, headline: str) -> Cleared:
    """`headline` says what is already done, for an operator who has to wait."""
    cleared, progress = Cleared(), current_progress()
    progress.headline = headline
    for each in await asyncio.gather(
        *(_Clearing(desk, account, scope, progress).run() for account in accounts)
    ):
        cleared.orders_left += each.orders_left
        cleared.left_count += each.left_count
        cleared.unresolved += each.unresolved

    def out_of_reach(tx: Tx) -> list[OrderView]:
        gone = (row for row in resting_orders(tx) if row.account not in desk.accounts and row.cancel_reason)
        return [order_view(tx, row) for row in gone if scope.covers(row.agent, row.account)]

    stranded = await or_none(desk.store.read(out_of_reach)) or []
    return Cleared(cleared.orders_left + stranded, cleared.left_count + len(stranded), cleared.unresolved)


class _Clearing:
    """Of one account."""

    def __init__(self, desk: Desk, account: Account, scope: Scope, progress: Progress) -> None:
        self._desk, self._account, self._scope, self._progress = desk, account, scope, progress
        self._due = Due()

    async def run(self) -> Cleared:
        name, rounds = self._account.name, asyncio.create_task(self._cancel_and_check())
        unchecked: str | None = f"it did not answer in {QUIET_S} s."
        try:
            if await self._account.cancels.outlast(rounds, QUIET_S):
                unchecked = rounds.result()
        finally:
            rounds.cancel()
        unresolved = [f"Account {name} could not be checked: {unchecked}"] if unchecked else []

        left = [each for each in self._due.attempts if not each.has_ended]
        by_id = {each.order_id: each for each in left if each.order_id}
        views = await or_none(self._desk.store.read(lambda tx: views_after_cancels(tx, list(by_id), by_id)))
        if unshown := [each for each in left if views is None or not each.order_id]:
            unresolved.append(
                f"Account {name} still has {counted(len(unshown), 'order')}. {unshown[0].problem}"
            )
        if count := self._due.untold_count if self._scope.agent is None else 0:
            unresolved.append(
                f"Account {name} has {counted(count, 'other order')}, not known to be Signoff's. "
                "`signoff halt --outside-too` cancels those too."
            )
        still_open = [view for view in views or [] if view.status == "open"]
        return Cleared(still_open, len(still_open) + len(unshown), unresolved)

    async def _cancel_and_check(self) -> str | None:
        """Returns why the venue could not be checked."""
        is_checked, fruitless_rounds, ended = False, 0, set[str]()
        while True:
            self._due = due = await queue_due(self._desk, self._account, self._scope, again=True)
            self._progress.count(self._account.name, due.attempts)
            await all_done(due.attempts)
            if due.unchecked:
                return due.unchecked.cause
            if newly_ended := {each.order.ref for each in due.attempts if each.has_ended} - ended:
                ended |= newly_ended
            else:
                fruitless_rounds += 1
                is_clear = not due.attempts and (is_checked or due.is_from_venue)
                if is_clear or fruitless_rounds > _FRUITLESS_ROUNDS:
                    return None if is_checked or due.is_from_venue else "the store failed meanwhile."
            try:
                if not due.is_from_venue:
                    with as_exit():
                        await catch_up(self._desk, self._account, fresh=True)
                    is_checked = True
            except Refusal as refusal:
                if refusal.code is not Code.STORE_UNAVAILABLE:  # else the next round reads the venue's list
                    return refusal.cause
            if not all(each.has_ended for each in due.attempts):  # its reads may be behind
                await asyncio.sleep(min(self._account.capabilities.read_lag_ns / SECOND_NS, 1))
