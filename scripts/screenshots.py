"""Draw the console's screens from a real server on the paper venue: `python -m scripts.screenshots`."""

import argparse
import asyncio
import re
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from tests.support.rig import Rig
from tests.support.zones import time_zone
from tests.tui import scenes
from tests.tui.driver import LARGE, SMALL, open_console

README_SIZE = (160, 44)
# The file's name, then the scene, size and theme that it shows.
PICTURES = {
    **{
        scene: (scene, README_SIZE, "dark")
        for scene in ("waiting", "orders", "positions", "agents", "history", "markets", "scores")
    },
    "waiting-light": ("waiting", README_SIZE, "light"),
    **{
        f"{scene}-80x24": (scene, SMALL, "dark")
        for scene in ("waiting", "approve-warned", "close", "halt", "story", "market-of-ticket")
    },
}
STOCK_PICTURES = {"stock": ("waiting", README_SIZE, "dark")}
EVERY_PICTURE = {
    f"{scene}-{size[0]}x{size[1]}-{theme}": (scene, size, theme)
    for size in (SMALL, LARGE)
    for theme in ("dark", "light")
    for scene in scenes.SCENES
}


async def draw(
    trade: Callable[[Rig], Awaitable[None]], pictures: dict[str, tuple[str, tuple[int, int], str]]
) -> dict[str, str]:
    svgs = {}
    with tempfile.TemporaryDirectory() as home, time_zone("UTC"):
        async with Rig(home) as rig:
            await trade(rig)
            for size, theme in dict.fromkeys((size, theme) for _, size, theme in pictures.values()):
                async with open_console(rig, size, settings=f'theme = "{theme}"') as console:
                    for name, (scene, *look) in pictures.items():
                        if look == [size, theme]:
                            await scenes.enter(console, scene)
                            svgs[name] = console.app.export_screenshot(simplify=True)
                            await scenes.leave(console)
    return svgs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER", help="draw every screen, size and theme there")
    every_into = parser.parse_args().all
    folder = every_into or Path(__file__).parent.parent / "screenshots"
    folder.mkdir(exist_ok=True)
    svgs = asyncio.run(draw(scenes.trade_for_a_while, EVERY_PICTURE if every_into else PICTURES))
    svgs |= asyncio.run(draw(scenes.trade_stocks, STOCK_PICTURES))
    for name, svg in svgs.items():
        # Without the web font, a picture fetches nothing when it is viewed.
        (folder / f"{name}.svg").write_text(re.sub(r"@font-face\s*{[^}]*}", "", svg), encoding="utf-8")
        print(folder / f"{name}.svg")


if __name__ == "__main__":
    main()
