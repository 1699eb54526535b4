"""An action whose cancels take long answers in steps, so that its client can show how far it has come."""

import asyncio
import secrets
from collections.abc import Coroutine
from contextvars import copy_context
from typing import Any

from signoff_server.desk.context.cancel_queue import WATCHED, Progress
from signoff_shared.api.actions import Outcome, Step
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

PROGRESS_EVERY_S = 1.0
_KEPT_S = 60


class LongActions:
    """Each goes on whether or not its client waits, and its outcome is kept for a minute."""

    def __init__(self) -> None:
        self._by_id: dict[str, tuple[asyncio.Task[Outcome], Progress]] = {}

    async def begin(self, work: Coroutine[Any, Any, Outcome]) -> Step:
        action_id, progress, context = secrets.token_hex(8), Progress(), copy_context()
        context.run(WATCHED.set, progress)
        task = asyncio.create_task(work, context=context)
        self._by_id[action_id] = task, progress
        task.add_done_callback(lambda _: task.get_loop().call_later(_KEPT_S, self._by_id.pop, action_id))
        return await self.follow(action_id)

    async def follow(self, action_id: str) -> Step:
        """The outcome or, if that takes over a second, how far its cancels have come."""
        if action_id not in self._by_id:
            raise Refusal(Code.NOT_FOUND, "The server no longer knows of that action.")
        task, progress = self._by_id[action_id]
        while not (await asyncio.wait([task], timeout=PROGRESS_EVERY_S))[0]:
            if sentence := progress.sentence():
                return Step(message=sentence, goes_on_as=action_id)
        return Step(**dict(task.result()))
