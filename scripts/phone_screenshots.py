"""Draw the phone's screens in Chromium, from a real server on the paper venue.

`python -m scripts.phone_screenshots` writes them to screenshots/phone.
"""

import argparse
import asyncio
import re
import tempfile
from collections.abc import AsyncIterator
from decimal import Decimal
from pathlib import Path

from signoff_shared.api.actions import PairPhone
from tests.browser.driver import Handset, chromium, handset
from tests.support.phone import with_phone
from tests.support.rig import Rig
from tests.support.zones import time_zone
from tests.tui.scenes import trade_for_a_while
from tests.venues.paper.trader import STOCK

USUAL = (390, 844)
SMALLEST, LARGEST = (320, 568), (430, 932)


async def tour(rig: Rig, phone: Handset) -> AsyncIterator[str]:
    """Yields the name of each screen while it is shown."""
    page, url = phone.page, rig.desk.config.phone.url
    plain, *_, warned = (await rig.operator.overview()).waiting
    await page.goto(url)
    yield "sign-in"
    await page.goto(link := (await rig.operator.pairing_link()).url)
    yield "pair"
    offer = await rig.operator.offered_passkey((await phone.offer(link)).replace(" ", ""))
    yield "pair-code"
    await rig.act(PairPhone(name=offer.name, passkey=offer.passkey))
    await page.locator(".notice").tap()
    yield "waiting"
    await phone.open(warned)
    yield "ticket-warned"
    await phone.tap("Approve")
    yield "approve-warned"
    await page.go_back()
    await phone.open(plain)
    yield "ticket"
    for button in ("Change", "Reject", "Approve"):
        await phone.tap(button)
        yield button.lower()
        await phone.tap("Approve with passkey" if button == "Approve" else "Back")
    await phone.sees("Approved by ana")
    yield "approved"
    await rig.tick()
    await phone.tap("Back")
    for tab in ("Limits", "History", "This phone", "Positions"):
        await phone.tap(tab)
        yield tab.lower().replace(" ", "-")
    await phone.tap(re.compile("Cancel order"))
    yield "cancel"
    await phone.tap("Back")
    await phone.tap(re.compile("Close .* FED"))
    yield "close"
    await phone.tap("Close position")
    yield "close-confirm"
    await page.go_back()
    await phone.tap(re.compile("Waiting"))
    saver = await rig.add_agent("saver", max_order_usd=Decimal(500))
    await phone.open(await saver.place("2.5", "187.60", symbol=STOCK, rationale="This week's instalment."))
    await phone.sees("Costs about")
    yield "ticket-stock"
    await phone.tap("Back")
    await phone.tap("Halt")
    yield "halt"
    await phone.tap("Halt now")
    await phone.sees("HALTED", "Halted: all trading")
    yield "halted"
    await page.locator(".notice").evaluate_all("notices => notices.forEach(each => each.remove())")
    await page.context.set_offline(True)
    await phone.sees("No connection")
    yield "offline"


async def draw(folder: Path, *, in_every_look: bool) -> None:
    looks = [(size, scheme) for size in (SMALLEST, LARGEST) for scheme in ("light", "dark")]
    with tempfile.TemporaryDirectory() as home, time_zone("UTC"):
        async with (
            Rig(home, with_phone()) as rig,
            chromium() as browser,
            handset(browser, *USUAL, device_scale_factor=1 if in_every_look else 1.5) as phone,
        ):
            await trade_for_a_while(rig)
            async for name in tour(rig, phone):
                await phone.settled()
                await asyncio.sleep(0.5)  # until a sheet's button is armed
                usual = [(USUAL, "dark"), *[(USUAL, "light")] * (name in ("waiting", "ticket"))]
                for (width, height), scheme in looks if in_every_look else usual:
                    await phone.page.set_viewport_size({"width": width, "height": height})
                    await phone.page.emulate_media(color_scheme=scheme)
                    look = f"-{width}-{scheme}" if in_every_look else "-light" * (scheme == "light")
                    await phone.page.screenshot(path=folder / f"{name}{look}.png")
                print(folder / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--all", type=Path, metavar="FOLDER", help="draw each at 320 and 430 px, light and dark"
    )
    every_into = parser.parse_args().all
    folder = every_into or Path(__file__).parent.parent / "screenshots" / "phone"
    folder.mkdir(exist_ok=True)
    asyncio.run(draw(folder, in_every_look=every_into is not None))


if __name__ == "__main__":
    main()
