"""Every screen as text, with the clock frozen. To accept a change: `pytest tests/tui --snapshot-update`."""

from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from tests.tui import scenes
from tests.tui.driver import LARGE, SMALL, open_console


class TextFile(SingleFileSnapshotExtension):
    _file_extension = "txt"
    _write_mode = WriteMode.TEXT


async def test_screens(rig, snapshot):
    await scenes.trade_for_a_while(rig)
    wide = ["waiting", "approve", "orders", "positions", "agents", "history", "markets", "scores"]
    for size, names in ((SMALL, scenes.SCENES), (LARGE, wide)):
        async with open_console(rig, size) as console:
            for name in names:
                await scenes.enter(console, name)
                label = f"{name}-{size[0]}x{size[1]}"
                assert console.text + "\n" == snapshot(name=label, extension_class=TextFile)
                await scenes.leave(console)
