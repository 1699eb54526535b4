"""The official TypeScript client calls every tool of each toolset, over HTTP and through the bridge.

It needs Node 20, so `make test` leaves it out. Run it with `python -m tests.typescript.check`.
"""

import asyncio
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.rig import Rig
from tests.tools import tour as sphinx_tour
from tests.tools.nord import tour as nord_tour
from tests.tools.parlayx import tour as parlayx_tour
from tests.tools.parlayx.client import through_parlayx
from tests.tools.plain import tour as plain_tour

HERE = Path(__file__).parent


# For each toolset: its server, its calls, and its code for a misspelt argument.
TOOLSETS = {
    "plain": (Rig, plain_tour.good_calls, "invalid_argument"),
    "sphinx": (Rig, sphinx_tour.good_calls, "invalid_argument"),
    "nord": (Rig, nord_tour.good_calls, "INVALID_ARGUMENTS"),
    "parlayx": (through_parlayx, parlayx_tour.good_calls, "INVALID_REQUEST"),
}


async def check(toolset, *, through_bridge):
    serve, good_calls, bad_code = TOOLSETS[toolset]
    with tempfile.TemporaryDirectory() as home:
        async with serve(Path(home)) as rig:
            agent, calls = await good_calls(rig)
            plan = {"toolset": toolset, "url": f"{rig.url}/mcp", "token": agent.token, "calls": calls}
            plan |= {"badCode": bad_code, "fromStage": sphinx_tour.FROM_STAGE}
            if through_bridge:
                plan["bridge"] = {
                    "command": sys.executable,
                    "args": ["-m", "signoff_console", "mcp"],
                    "env": {"SIGNOFF_HOME": home, "SIGNOFF_TOKEN": agent.token},
                }
            node = await asyncio.create_subprocess_exec("node", HERE / "client.js", stdin=subprocess.PIPE)
            await node.communicate(json.dumps(plan).encode())
            return node.returncode


if __name__ == "__main__":
    if not (npm := shutil.which("npm")):
        sys.exit("This check needs Node 20 or newer, with npm.")
    subprocess.run([npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=HERE, check=True)
    sys.exit(any(asyncio.run(check(name, through_bridge=way)) for name in TOOLSETS for way in (False, True)))
