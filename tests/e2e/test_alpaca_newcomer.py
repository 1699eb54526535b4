"""From a paper key in a web page to a first approved order, on a terminal and against the stand-in."""

import json
import time

from signoff_console.identity import SealedKey
from tests.e2e.processes import Program, environment, started_by_client
from tests.support.rig import ManualClock, Rig, eventually
from tests.venues.alpaca.stand_in import StandIn

PASSPHRASE = "correct horse"


async def answer(env, command, *questions):
    """It is asked these and no others. Returns all that it printed."""
    with Program(*command.split(), env=env) as program:
        for question, reply in questions:
            await program.sees(question)
            program.type(f"{reply}\n")
        assert await program.exit_status() == 0, program.text
    return " ".join(program.text.split())


async def test_a_pasted_secret_leads_to_an_approved_order_and_is_never_in_the_clear(tmp_path):
    clock = ManualClock(time.time_ns())
    async with StandIn(time.time_ns) as alpaca, Rig(tmp_path / "home", clock=clock) as rig:
        alpaca.lag_s = 0
        key = SealedKey.seal(rig.key, PASSPHRASE)
        rig.identity.model_copy(update={"key": key}).save(rig.home.operator_file)
        env, passphrase = environment(SIGNOFF_HOME=rig.home.path), ("Passphrase:", PASSPHRASE)
        key_id, secret = alpaca.keys["demo"]
        hosts = f"--set base_url={alpaca.hosts['trading'].url} --set data_url={alpaca.hosts['data'].url}"

        added = await answer(
            env,
            f"account add --venue alpaca --ask {hosts}",
            (r"(?s)demo \(Alpaca's paper trading\).*>", "paper"),
            ("(?s)so write demo.*>", "demo"),
            ("(?s)key's id.*>", key_id),
            ("(?s)Paste the secret key.*>", secret),
            (r"\[yes\] >", ""),
        )
        assert "The running server has it." in added and secret not in added
        assert "signoff doctor --unlock signoff agent add NAME --account alpaca --toolset plain" in added
        assert "Alpaca accepts the key" in await answer(env, "doctor --unlock", passphrase)

        printed = await answer(env, "agent add scout --account alpaca --toolset plain --json", passphrase)
        entry = json.loads(printed[printed.index("{") :])["mcp_config"]["mcpServers"]["signoff"]
        async with started_by_client(entry) as agent:
            preview = await agent.call("preview_order", symbol="BTC/USD", action="buy", count="0.0005")
            placed = await agent.call("place_order", confirm_token=preview["confirm_token"])
        assert alpaca.received() == []
        approved = await answer(env, f"approve {placed['pending_id']} --yes", passphrase)
        assert "0.0005 resting" not in approved  # it is an IOC, which Alpaca's reply shows as still open

        async def sent():
            return alpaca.received()

        assert len(await eventually(sent)) == 1
    assert [path for path in tmp_path.rglob("*.*") if secret.encode() in path.read_bytes()] == []
