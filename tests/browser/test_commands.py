"""Pairing with the real commands."""

import re

import pytest

from tests.browser.driver import handset
from tests.e2e.processes import Program, environment

pytestmark = pytest.mark.asyncio(loop_scope="session")

LINK = r"(http://localhost:\d+/pair#\w+)\s"


async def test_the_desk_shows_a_qr_code_and_takes_the_phones_code(browser, rig):
    async with handset(browser) as phone:
        with Program("phone", "pair", env=environment(SIGNOFF_HOME=rig.home.path)) as desk:
            link = (await desk.sees(LINK))[1]
            await desk.sees("The code that the phone shows:")
            assert "█▀▀▀▀▀█" in desk.text or "█ ▄▄▄▄▄ █" in desk.text
            await phone.page.goto(link.replace("localhost", "127.0.0.1"))
            await phone.sees("Passkeys work only at its own address")
            desk.type(await phone.offer(link) + "\n")
            await desk.sees("Paired phone Android for ana.")
            await phone.sees("Nothing waits for you")
        await phone.page.goto((await rig.operator.pairing_link()).url)
        await phone.tap("Create a passkey")
        await phone.sees("has a paired passkey already")


async def test_the_demos_link_leads_to_an_approval(browser, tmp_path):
    async with handset(browser) as phone:
        with Program("demo", "--phone", env=environment(TMPDIR=tmp_path), terminal=False) as demo:
            await phone.page.goto((await demo.sees(LINK))[1])
            await phone.tap("Create a passkey")
            await phone.sees("simulated", "scout")
            while not await phone.page.get_by_role("heading", name="Request #").count():
                await phone.tap(re.compile("hedger.* left"))  # other requests arrive, and move the list
                await phone.settled()
            await phone.tap("Approve")
            if await (count := phone.sheet.locator(".field")).count():
                await count.locator("input").fill((await count.inner_text()).split()[-1])
            await phone.tap("Approve with passkey")
            await demo.sees("approved by you on phone Android")
