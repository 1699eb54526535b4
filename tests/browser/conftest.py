"""One Chromium for all these tests, and so one event loop. Each test has a server and a phone of its own."""

import pytest_asyncio

from tests.browser.driver import chromium, handset
from tests.support.phone import with_phone
from tests.support.rig import Rig


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="session")
async def rig(tmp_path):
    async with Rig(tmp_path, with_phone()) as rig:
        yield rig


@pytest_asyncio.fixture(loop_scope="session")
async def phone(browser, rig):
    async with handset(browser) as phone:
        await phone.pair(rig.operator, rig.key)
        yield phone
