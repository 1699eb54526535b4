"""Keep a home in this version's store format: `python -m tests.releases.write`. One that exists is left."""

import asyncio
import json
import sys
import tempfile
from pathlib import Path
from zipfile import ZIP_LZMA, ZipFile

from signoff_server.desk.approval.submit import Submission
from signoff_server.desk.risk.deadman import set_deadman
from signoff_server.entry import back_up
from signoff_server.store.schema import REVISION
from signoff_shared.api import actions
from signoff_shared.policy import Scope
from tests.support.faults import trade_outside
from tests.support.rig import PERP, Rig

PASSPHRASE = "only for this fixture"
KEPT = ("config.toml", "operator.json", "signoff.db", "paper-paper.db", "taken.backup")


async def what_it_shows(rig):
    overview = (await rig.operator.overview()).model_dump(mode="json", exclude={"now_ns", "head"})
    journal = await rig.journal()
    requests = sorted({entry.request_id for entry in journal if entry.request_id})
    return {
        "overview": overview,
        "stories": [(await rig.operator.story(number)).model_dump(mode="json") for number in requests],
        "report": [row.model_dump(mode="json") for row in await rig.operator.report(0, 2**62)],
        "operators": [each.model_dump(mode="json") for each in await rig.operator.operators()],
    }


async def live_a_day(rig):
    """Something of every kind, all simulated. Returns the agent whose request "waits" is waiting."""
    await rig.add_operator("bo")
    await rig.set_limits(max_daily_usd=900, collar_pct=20)
    await rig.set_limits(None, two_operators_above_usd=500)
    scout, fast = await rig.add_agent(), await rig.add_agent("fast", approval="auto")
    await rig.approve(await scout.place(20, rationale="Soft print — “cut” likely 😀"))
    await rig.operator.act(actions.Reject(pending_id=(await scout.place(3)).pending_id, reason="No"))
    await fast.place(2, "41.30", symbol=PERP)
    await fast.place(5, "0.46", symbol="CPI-HOT-1")
    await rig.act(actions.ResolveEvent(instrument_id=await rig.instrument_id("CPI-HOT-1"), outcome="yes"))
    await fast.submit(Submission(await fast.intent(1, "0.50"), None, batched=(await fast.intent(2, "0.51"),)))
    await trade_outside(rig, 7, "0.63")
    await rig.add_agent("gone")
    await rig.operator.act(actions.RevokeAgent(name="gone"))
    await rig.add_agent("paused")
    await rig.operator.act(actions.Halt(scope=Scope(agent="paused"), reason="Holiday"))
    await set_deadman(rig.desk, fast.caller, 60_000)
    await rig.tick()
    await rig.set_fault("drop_replies")
    await fast.place(4, "0.30", symbol="RAIN-NYC-1")
    await scout.place(9, "0.60", client_order_id="waits")
    await rig.restart()
    return scout


async def write(path):
    with tempfile.TemporaryDirectory() as folder, ZipFile(path, "x", ZIP_LZMA) as kept:
        async with Rig(folder, passphrase=PASSPHRASE) as rig:
            scout = await live_a_day(rig)
            facts = {"now_ns": rig.clock(), "token": scout.token, "head": dict(rig.desk.events.head)}
            kept.writestr("facts.json", json.dumps(facts | {"shown": await what_it_shows(rig)}))
            back_up(rig.home, rig.home.path / "taken.backup")
        for name in KEPT:
            kept.write(rig.home.path / name, name)


if __name__ == "__main__":
    if (path := Path(__file__).with_name(f"format-{REVISION}.zip")).exists():
        sys.exit(f"{path} exists. A released format is never written again.")
    asyncio.run(write(path))
