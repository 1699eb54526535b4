import asyncio
import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

from signoff_console.client import OperatorClient
from signoff_console.identity import Identity
from signoff_shared.home import Home
from tests.e2e.processes import Program, children_of, environment, running, started_by_client, until


async def test_the_demo_plays_its_scenes_takes_a_guest_and_leaves_nothing_after_sigkill(tmp_path):
    scratch, own_file = tmp_path / "scratch", tmp_path / "mine.json"
    scratch.mkdir()
    env = environment(TMPDIR=scratch, SIGNOFF_HOME=tmp_path / "mine", SIGNOFF_OPERATOR_FILE=own_file)
    with Program("demo", env=env, terminal=False) as demo:
        await demo.sees("all simulated")
        variable, *join = shlex.split((await demo.sees(r"SIGNOFF_HOME=.*"))[0])
        home = Home(Path(variable.removeprefix("SIGNOFF_HOME=")))
        printed = await asyncio.to_thread(
            subprocess.check_output, join, env=environment(SIGNOFF_HOME=home.path)
        )
        async with started_by_client(json.loads(printed)["mcpServers"]["signoff"]) as guest:
            assert (await guest.place(symbol="LAUNCH-1"))["status"] == "pending_approval"

        await demo.sees("dead-man of maker fired: 0 requests voided, 1 resting order")
        await demo.sees("has fired: its stop was hit")
        url, identity = home.url_file.read_text().strip(), Identity.load(home.path / "operator.json")
        async with OperatorClient(url, identity.token) as operator:
            overview, board = await operator.overview(), await operator.scoreboard()
        assert 150 in [
            holder.count
            for each in overview.positions
            for holder in each.holders
            if holder.agent == "operator:you"
        ]
        scores = {score.agent: score for score in board.agents}
        assert all(scores[name].wins + scores[name].losses for name in ("scout", "hedger", "maker"))
        assert scores["scout"].forecasts and any(score.declined_filled for score in board.agents)
        waiting = {request.agent: request for request in overview.waiting}
        toolsets = {agent.name: agent.toolset for agent in overview.agents}
        assert [toolsets[name] for name in ("scout", "hedger", "maker")] == ["parlayx", "nord", "sphinx"]
        assert {toolsets[name] for name in waiting} == {"parlayx", "nord", "sphinx", "plain"}
        assert waiting["saver"].legs[0].instrument.symbol == "WIDGET" and not waiting["saver"].warnings
        held = {each.instrument.symbol: each.holders[0].agent for each in overview.positions}
        assert held["BASKET"] == "saver"
        assert "market_moved" in [warning.name for warning in waiting["scout"].warnings]
        assert waiting["hedger"].legs[0].instrument.kind == "perp"
        assert "mine" in waiting

        children = children_of(demo.process.pid)
        assert children
        os.kill(demo.process.pid, signal.SIGKILL)
        # The server shows as ended for a moment, as it turns into the program that removes its home.
        await until(lambda: not any(scratch.iterdir()))

    await until(lambda: not set(children) & set(running()))
    assert list(tmp_path.iterdir()) == [scratch]
