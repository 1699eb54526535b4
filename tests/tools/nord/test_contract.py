"""The names, arguments and shapes that an agent written for N1's server relies on."""

import json
import re

from signoff_server.tools.nord.errors import restate
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from tests.support.rig import FROZEN_PAPER, Rig
from tests.tools.connection import over_http
from tests.tools.nord.client import NordAgent, limit
from tests.tools.nord.tour import BAD_CALLS, good_calls

PAGED = "limit cursor"
ORDER = "marketId! side! type! baseSize quoteNotional limitPrice slippageBps reduceOnly"
RECORD = "id kind state args createdAt orderId result orderLifecycle"
# Each tool's arguments (! is required, + is ours), and fields of its data.
NORD = {
    "nord_list_markets": (f"{PAGED} search mode", "items nextCursor"),
    "nord_get_market": ("marketId!", "market live depth observedAt capabilities"),
    "nord_get_connection": ("", "profile network owner accountId sessionId expiry deadline ready authority"),
    "nord_get_account": ("", "accountId balances risk equity"),
    "nord_list_positions": (f"{PAGED} marketId", "items nextCursor"),
    "nord_list_open_orders": (PAGED, "items nextCursor"),
    "nord_list_order_history": (PAGED, "items nextCursor"),
    "nord_get_order": (f"{PAGED} orderId!", "order fills nextCursor"),
    "nord_preview_order": (ORDER, "market price size quoteSize referencePrice indicative quoteSizing"),
    "nord_place_order": ("requestId! order! rationale+ probability+", RECORD),
    "nord_cancel_order": ("requestId! orderId!", RECORD),
    "nord_get_request": ("requestId! waitSeconds+", RECORD),
}
OURS = {"get_limits", "withdraw_request", "get_deadman", "set_deadman"}
WRITES = {"nord_place_order", "nord_cancel_order", "withdraw_request", "set_deadman"}


def arguments_of(schema):
    assert "additionalProperties" not in schema
    return {name + "!" * (name in schema.get("required", [])) for name in schema["properties"]}


def numbers_in(value):
    if isinstance(value, dict | list):
        return [
            n for each in (value.values() if isinstance(value, dict) else value) for n in numbers_in(each)
        ]
    return [value] if type(value) in (int, float) else []


async def test_the_listing_has_the_reference_s_tools_and_arguments(nord):
    tools = (await nord()).connection.tools
    assert set(tools) == set(NORD) | OURS and len(NORD) == 12
    for name, (arguments, _) in NORD.items():
        assert arguments_of(tools[name].input_schema) == set(arguments.replace("+", "").split()), name
    order = tools["nord_place_order"].input_schema["properties"]["order"]
    assert arguments_of(order) == set(ORDER.split())
    assert {order["properties"][name]["type"] for name in ("marketId", "baseSize", "limitPrice")} == {
        "string"
    }
    paging = tools["nord_list_markets"].input_schema["properties"]["limit"]
    assert (paging["default"], paging["maximum"]) == (20, 50)
    assert {name for name, tool in tools.items() if not tool.annotations.read_only_hint} == WRITES
    shown = json.dumps([[tool.description, tool.input_schema] for tool in tools.values()])
    assert "$ref" not in shown and len(shown) < 12_000


async def test_every_tool_answers_in_the_envelope_with_strings_for_numbers(rig, connect):
    owner, calls = await good_calls(rig)
    agent = NordAgent(await connect.with_token(owner.token, "legacy"))
    assert set(calls) == set(BAD_CALLS) == set(agent.connection.tools)
    for name, arguments in calls.items():
        await agent.error(BAD_CALLS[name][1], name, **BAD_CALLS[name][0])
        body = await agent.call(name, **arguments)
        assert (body["ok"], body["observedAt"], body["simulated"]) == (True, "2026-03-02T14:00:00.000Z", True)
        if name in NORD:
            assert set(NORD[name][1].split()) <= set(body["data"]), name
            assert numbers_in(body) == [] and body["data"].get("items") != [], name


async def test_the_two_public_tools_need_no_token_and_the_rest_do(tmp_path):
    config = f'[keyless]\ntoolset = "nord"\n{FROZEN_PAPER}'
    async with Rig(tmp_path, config) as rig, over_http(rig, None) as connection:
        keyless = NordAgent(connection)
        assert (await keyless.data("nord_get_market", marketId=await keyless.market_id()))["depth"]["bids"]
        for name in set(connection.tools) - {"nord_list_markets", "nord_get_market"}:
            await keyless.error("CREDENTIAL_REQUIRED", name)


async def test_a_read_only_agent_is_offered_no_write_and_is_not_ready(nord):
    agent = await nord(read_only=True)
    assert not WRITES & set(agent.connection.tools)
    await agent.refused("READ_ONLY", limit(await agent.market_id()))
    assert (await agent.data("nord_get_connection"))["ready"] is False


def test_no_next_step_names_another_toolset_s_tool_or_argument():
    known = {*NORD, *OURS, "post_only"}  # post-only cannot be asked for here
    for code in Code:
        hint = restate(Refusal(code).problem()).error.hint
        assert set(re.findall(r"\b[a-z]+(?:_[a-z]+)+\b|\bstage\b", hint)) <= known, code
