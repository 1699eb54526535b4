import asyncio
from contextlib import AsyncExitStack

import pytest

from signoff_server.alerts import sending
from tests.support.alerts import Inbox
from tests.support.rig import FROZEN_PAPER, Rig, eventually


@pytest.fixture
def inbox():
    with Inbox() as inbox:
        yield inbox


@pytest.fixture(autouse=True)
def all_is_sent(monkeypatch):
    """Call it to wait until alerts have caught up with all that has happened, and sent what is due."""
    monkeypatch.setattr(sending, "LOOK_EVERY_S", 0.02)
    look, alerters = sending.Alerter.look, []

    async def counted_look(alerter, **options):
        await look(alerter, **options)
        alerters.append(alerter)

    async def wait():
        alerters.clear()
        await eventually(lambda: asyncio.sleep(0, len(alerters) > 1 and not alerters[-1].deliveries))

    monkeypatch.setattr(sending.Alerter, "look", counted_look)
    return wait


@pytest.fixture
async def start(tmp_path, inbox):
    """A server that alerts the inbox, with more lines for its [alerts] table."""
    async with AsyncExitStack() as stack:

        async def start(settings="", urls=None):
            config = f"[alerts]\nurls = {[inbox.url] if urls is None else urls}\n{settings}\n{FROZEN_PAPER}"
            return await stack.enter_async_context(Rig(tmp_path / "home", config))

        yield start


@pytest.fixture
async def rig(start):
    return await start()
