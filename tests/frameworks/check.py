"""Run the examples, and the code that `agent add --client` prints, in the real frameworks: `make examples`.

Give it the Python that has `examples/requirements.txt`, and perhaps words that choose among the runs.
"""

import asyncio
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT

from signoff_console.cli.clients import setup_for
from signoff_console.cli.frameworks import FRAMEWORKS
from signoff_server.tools.endpoint import TOOLSETS
from signoff_shared.api.actions import AddAgent
from tests.frameworks.model import ScriptedModel, nord_trader, plain_trader, sphinx_trader
from tests.support.rig import Rig, yes_to
from tests.venues.support import Loopback

EXAMPLES = Path(__file__).parents[2] / "examples"
THINKING_S = 7  # longer than openai-agents and the ADK wait for a call
NOTE = "Fine, but no more."


@dataclass(frozen=True)
class Run:
    name: str
    code: object  # a file, or a function of the server's address and the token that gives the text
    toolset: str = "plain"
    script: object = plain_trader
    answer: str = f"It is filled: 31. {NOTE}"
    orders: int = 1


def runs():
    for name in FRAMEWORKS:
        yield Run(f"example {name}", EXAMPLES / f"with_{name.replace('-', '_')}.py")
        for http in (False, True):
            yield Run(
                f"printed {name} over {'HTTP' if http else 'stdio'}",
                lambda url, token, name=name, http=http: setup_for(name, url, token, "plain", http=http).text,
            )
    yield Run("nord in pydantic-ai", EXAMPLES / "with_pydantic_ai.py", "nord", nord_trader, f"0.132. {NOTE}")
    for name in ("openai_agents", "google_adk"):
        yield Run(f"a wait times out in {name}", EXAMPLES / f"with_{name}.py", "sphinx", sphinx_trader)
    for toolset in TOOLSETS:
        loader = Path(__file__).with_name("load_in_genai.py")
        yield Run(f"{toolset} in google-genai", loader, toolset, lambda _: "Loaded.", "Loaded.", orders=0)


async def approve_slowly(rig):
    while True:
        await asyncio.sleep(0.5)
        for request in (await rig.operator.overview()).waiting:
            await asyncio.sleep(THINKING_S)
            await rig.act(yes_to(await rig.operator.ticket(request.pending_id), NOTE))


async def passes(run, python, folder):
    model = ScriptedModel()
    model.script = run.script
    async with Rig(folder) as rig, Loopback(model) as served:
        token = (await rig.act(AddAgent(name="scout", toolset=run.toolset))).token
        code = ["-c", run.code(rig.url, token)] if callable(run.code) else [run.code]
        environment = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "HOME": str(folder),
            "SIGNOFF_URL": rig.url,
            "SIGNOFF_TOKEN": token,
            "OPENAI_BASE_URL": served.url,
            "GOOGLE_GEMINI_BASE_URL": served.url,
            **dict.fromkeys(("OPENAI_API_KEY", "GOOGLE_API_KEY"), "scripted"),
            # So that nothing is called but those two addresses.
            **dict.fromkeys(("OPENAI_AGENTS_DISABLE_TRACING", "NO_GCE_CHECK"), "true"),
        }
        operator = asyncio.create_task(approve_slowly(rig))
        agent = await asyncio.create_subprocess_exec(
            python, *code, env=environment, stdout=PIPE, stderr=STDOUT
        )
        try:
            said = (await asyncio.wait_for(agent.communicate(), 180))[0].decode()
        finally:
            operator.cancel()
            if agent.returncode is None:
                agent.kill()
        is_right = agent.returncode == 0 and run.answer in said and len(rig.received()) == run.orders
    print(f"{'ok' if is_right else 'FAILED'}: {run.name}. {', '.join(model.calls)}", flush=True)
    if not is_right:
        print(said[-3000:])
    return is_right


async def main(python, *words):
    chosen = [run for run in runs() if all(word in run.name for word in words)]
    with tempfile.TemporaryDirectory() as folder:
        results = [await passes(run, python, Path(folder, str(at))) for at, run in enumerate(chosen)]
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
