import ast
import asyncio
import json
import shlex
import sys
import tomllib
from decimal import Decimal
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from signoff_server.desk.context.auth import authenticate_agent
from signoff_shared.policy import AgentPolicy
from tests.support.rig import EVENT, PERP, refused
from tests.tools.parlayx.client import through_parlayx
from tests.venues.parlayx.listings import DOGE, TICKER


async def policy_of(rig, name="scout"):
    return next(agent.policy for agent in (await rig.operator.overview()).agents if agent.name == name)


async def test_every_flag_reaches_the_policy(signoff, rig):
    event_id, perp_id = await rig.instrument_id(EVENT), await rig.instrument_id(PERP)

    await signoff(
        "agent add scout --approval AUTO --max-order '$1,250.50' --max-daily '5000 USD' --max-open 3 "
        f"--max-waiting 4 --max-writes 1,000 --allow '#{event_id}, north-perp' "
        "--max-daily-loss '$40' --max-exposure 2,000 "
        "--auto-under 5 --auto-daily 50 --auto-exits --read-only --account-wide --require-deadman"
    )

    assert dict(await policy_of(rig)) == {
        "approval": "auto",
        "max_order_usd": Decimal("1250.50"),
        "max_daily_usd": 5000,
        "max_daily_loss_usd": 40,
        "max_exposure_usd": 2000,
        "max_open_orders": 3,
        "max_waiting": 4,
        "max_writes_per_minute": 1000,
        "allow": tuple(sorted([event_id, perp_id])),
        "auto_under_usd": 5,
        "auto_daily_usd": 50,
        "auto_exits": True,
        "read_only": True,
        "account_wide": True,
        "require_deadman": True,
    }


async def test_bad_flags_are_refused_by_name_and_add_nothing(signoff, rig):
    for flags, status, said in [
        ("scout --max-order 1,5", 2, "--max-order"),
        ("scout --max-daily -5", 2, "--max-daily"),
        ("scout --max-order NaN", 2, "not an amount"),
        ("scout --max-open 2.5", 2, "whole number"),
        ("scout --max-order 0.0000001", 1, "decimal places"),
        ("scout --auto-under 5", 1, "go together"),
        ("scout --allow FED-CUT", 1, "Did you mean FED-CUT-1?"),
        ("scout --allow none", 2, "--allow"),
        ("scout --account papr", 1, "paper"),
        ("'my agent'", 1, "letters, digits"),
    ]:
        assert said in (await signoff(f"agent add {flags}", status=status)).words
    assert (await rig.operator.overview()).agents == []


async def test_only_loosening_asks_for_the_passphrase(signoff, rig, passphrase):
    await rig.add_agent(auto_under_usd=5, auto_daily_usd=50)
    assert "part-auto" in (await signoff("agent list")).words

    await signoff(f"agent set scout --max-order 0 --auto-under none --read-only --allow {EVENT}")
    tight = await policy_of(rig)
    assert tight == AgentPolicy(max_order_usd=0, read_only=True, allow=[await rig.instrument_id()])
    await signoff("agent set scout --max-order 100 --no-read-only --allow all", status=1)
    assert await policy_of(rig) == tight

    await signoff("agent set scout --max-order 100 --no-read-only --allow all", passphrase)
    assert await policy_of(rig) == AgentPolicy()


async def test_rotate_and_revoke_end_a_token(signoff, rig):
    first = (await signoff("agent add scout --json")).json
    assert set(first) == {"credential_id", "token", "mcp_config"}
    second = (await signoff("agent rotate scout --json")).json

    assert authenticate_agent(rig.desk, second["token"]).name == second["credential_id"]
    with refused("credential_invalid"):
        authenticate_agent(rig.desk, first["token"])
    await signoff("agent revoke scout")
    with refused("credential_invalid"):
        authenticate_agent(rig.desk, second["token"])
    assert "revoked" in (await signoff("agent list")).output


async def test_the_list_tells_used_from_reserved_at_any_width(signoff, rig):
    scout = await rig.add_agent()
    await rig.approve(await scout.place(10, "0.63"))
    await scout.place(20, "0.50")

    assert "$6.30 $10.00 $1,000.00" in (await signoff("agent list", COLUMNS=100)).words
    assert "used $6.30 reserved $10.00" in (await signoff("agent list", COLUMNS=40)).words
    assert (await signoff("agent list --json")).json["agents"][0]["daily"]["reserved_usd"] == "10"


def from_claude_code(text):
    *command, url, flag, header = shlex.split(text)
    assert (command, flag) == (["claude", "mcp", "add", "--transport", "http", "signoff"], "--header")
    return url, dict([header.split(": ")])


def entry(parse, table, url_key, headers_key):
    return lambda text: (parse(text)[table]["signoff"][url_key], parse(text)[table]["signoff"][headers_key])


async def test_each_http_configuration_connects_as_its_agent(signoff):
    for client, read in {
        "claude-code": from_claude_code,
        "cursor": entry(json.loads, "mcpServers", "url", "headers"),
        "vscode": entry(json.loads, "servers", "url", "headers"),
        "gemini": entry(json.loads, "mcpServers", "httpUrl", "headers"),
        "codex": entry(tomllib.loads, "mcp_servers", "url", "http_headers"),
    }.items():
        url, headers = read(
            (await signoff(f"agent add {client} --client {client} --http", COLUMNS=40)).stdout
        )
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as agent,
        ):
            assert (await agent.call_tool("get_limits", {})).structured_content["credential_id"] == client


def bridge_of(client, text):
    if client == "claude-code":
        *start, _, url, _, token, dashes, command, argument = shlex.split(text)
        assert (start, dashes) == (["claude", "mcp", "add", "signoff"], "--")
        return {"command": command, "args": [argument], "env": dict(each.split("=") for each in (url, token))}
    if client == "codex":
        return tomllib.loads(text)["mcp_servers"]["signoff"]
    return json.loads(text)["servers" if client == "vscode" else "mcpServers"]["signoff"]


async def test_each_client_is_given_the_bridge_by_its_absolute_path(signoff, rig):
    for client in ("stdio", "claude-desktop", "claude-code", "cursor", "vscode", "codex", "gemini"):
        entry = bridge_of(client, (await signoff(f"agent add {client} --client {client}")).stdout)

        assert Path(entry["command"]).is_absolute()
        assert (entry["args"], entry["env"]["SIGNOFF_URL"]) == (["mcp"], rig.url)
        assert authenticate_agent(rig.desk, entry["env"]["SIGNOFF_TOKEN"]).name == client


async def test_a_plain_agents_known_client_says_that_it_can_wait(signoff):
    for client, wait_s in {"claude-desktop": "50", "codex": "50", "stdio": None}.items():
        await signoff(f"agent add {client} --toolset plain")
        entry = bridge_of(client, (await signoff(f"agent rotate {client} --client {client}")).stdout)
        assert entry["env"].get("SIGNOFF_WAIT_S") == wait_s
    direct = tomllib.loads((await signoff("agent rotate codex --client codex --http")).stdout)
    assert direct["mcp_servers"]["signoff"]["http_headers"]["Signoff-Wait"] == "50"


async def test_each_frameworks_code_is_python_that_holds_its_agents_token(signoff, rig):
    """`make examples` runs it."""
    for client in ("openai-agents", "pydantic-ai", "langchain", "google-adk"):
        script = ast.parse((await signoff(f"agent add {client} --client {client}", COLUMNS=40)).stdout)
        settings = ast.literal_eval(next(line.value for line in script.body if isinstance(line, ast.Assign)))
        assert authenticate_agent(rig.desk, settings["env"]["SIGNOFF_TOKEN"]).name == client


@pytest.mark.parametrize("flag", ["", "--http"])
async def test_the_python_configuration_runs_as_it_is(signoff, flag):
    script = (await signoff(f"agent add scout --client python {flag}")).stdout

    python = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, stdout=asyncio.subprocess.PIPE
    )

    assert "'credential_id': 'scout'" in (await python.communicate())[0].decode()


async def test_a_parlayx_agent_takes_an_account_for_each_exchange(command, tmp_path, monkeypatch):
    async with through_parlayx(tmp_path / "home", ("kalshi", "limitless")) as rig:
        monkeypatch.setenv("SIGNOFF_HOME", str(rig.home.path))
        await command(f"agent add one --toolset parlayx --account 'kalshi, limitless' --allow {DOGE}")
        await command("agent add two --toolset parlayx --account limitless --account kalshi")
        await command(f"agent set two --allow {TICKER},{DOGE}")
        for line in ("agent list", "status"):
            assert "kalshi (LIVE), limitless (LIVE)" in (await command(line, COLUMNS=200)).words
        assert [len((await policy_of(rig, name)).allow) for name in ("one", "two")] == [1, 2]

        assert "Only the parlayx" in (await command("agent add x --account kalshi,limitless", status=1)).words
        assert "name an account" in (await command("agent add x --account ,", status=2)).words
        assert "No market" in (await command("agent set two --allow NOPE", status=1)).words
