"""A store of format 0001 has its books rebuilt from its fills.

That release wrote the home, on simulated venues. Only its paper account is still in config.toml.

- Kalshi: `netted` bought 100 YES at 0.63 and then 100 NO at 0.20. The account came with 20 YES of another
  market at 0.30, `sold-for` bought 100 more at 0.64, and all 120 were sold by hand at 0.60.
- Polymarket: `reversed` bought 100 at 0.63, and its sale at 0.80 failed.
- Paper: `scout` bought 7 YES at 0.63, and the account was reset. It bought 40 NORTH-PERP at 60.05, which was
  last valued that day at 62. Since then it has paid funding of $18.60 twice, and the price is 61.
"""

import json
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

from signoff_console.identity import Identity
from signoff_server import entry
from signoff_server.config import load_config
from signoff_server.desk.runtime.writer_lock import database_of
from signoff_server.store.copying import copy_store
from signoff_server.store.engines import SqliteFile
from signoff_shared.journal import Head
from tests.books.support import account, amounts, holders, later, report, scores
from tests.support.rig import FROZEN_PAPER, Rig
from tests.support.stores import POSTGRES, new_database


async def test_each_figure_that_was_wrong_is_right(tmp_path):
    rig = Rig(tmp_path)
    with ZipFile(Path(__file__).with_name("wrong-books-0001.zip")) as files:
        files.extractall(tmp_path)
    if POSTGRES:  # as that release would have left it there
        rig.home.config_file.write_text(new_database() + FROZEN_PAPER)
        target = database_of(rig.home, load_config(rig.home.config_file))
        with SqliteFile(rig.home.store_file) as source, target:
            copy_store(source, target, "0001")
        rig.home.store_file.unlink()
    facts = json.loads((tmp_path / "facts.json").read_text())
    rig.clock.now_ns, rig.identity = facts["now_ns"], Identity.load(rig.home.operator_file)

    async with rig:
        await later(rig, 120)
        await later(rig, 120)

        assert await report(rig) == {
            "netted": amounts(17, "14.2483"),
            "sold-for": amounts(-4, "-7.2928"),
            None: amounts(6, "5.664"),
            "reversed": amounts(0, 0),
            "scout": amounts(0, "-38.4451"),
        }
        found = await scores(rig)
        assert {name: (each.mode, each.wins, each.losses, each.approved) for name, each in found.items()} == {
            "netted": ("demo", 1, 0, 2),
            "sold-for": ("demo", 0, 1, 1),
            None: ("demo", 1, 0, 0),
            "reversed": ("live", 0, 0, 2),
            "scout": ("paper", 0, 0, 1),  # since the reset
        }
        assert (found["sold-for"].worst_drawdown_usd, found["scout"].net_usd) == amounts("7.2928", "-0.401")
        assert (found["reversed"].net_range.low_usd, found["reversed"].net_range.high_usd) == (-63, 37)
        assert await holders(rig) == {("scout", "yes"): amounts(40, "60.05")}
        shown = await account(rig)
        assert (shown.day_pnl_usd, shown.differences, shown.state) == (Decimal("-77.2"), [], "trading")
    assert entry.verify_store(rig.home, Head(**facts["head"])).ok
