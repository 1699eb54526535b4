import json
import re

import pytest
from jsonschema import Draft202012Validator
from mcp import MCPError

from scripts.tool_reference import DOCS, PAGES, generate
from signoff_server.tools.endpoint import TOOLSETS
from signoff_shared.codes import Code
from tests.tools.contract import CONTRACT, OUR_ARGUMENTS, REFERENCE, tier
from tests.tools.tour import call_each, good_calls


async def test_the_listing_has_the_promised_names_arguments_bounds_and_hints(connect):
    tools = (await connect()).tools
    assert (len(REFERENCE), len(tier("keyless"))) == (27, 12)
    assert set(tools) == set(CONTRACT)
    for name, promise in CONTRACT.items():
        schema, hints = tools[name].input_schema, tools[name].annotations
        offered = {
            argument + "!" * (argument in schema.get("required", [])): {
                key: value for key, value in rules.items() if key not in ("description", "maxLength")
            }
            for argument, rules in schema["properties"].items()
        }
        assert offered == promise.arguments | OUR_ARGUMENTS.get(name, {}), name
        assert (hints.read_only_hint, hints.destructive_hint, hints.idempotent_hint) == tuple(
            hint in promise.hints for hint in ("read-only", "destructive", "idempotent")
        ), name
        assert "additionalProperties" not in schema
        assert not Draft202012Validator(tools[name].output_schema).is_valid({}), name


def has(body, path):
    name, _, rest = path.partition(".")
    if name.endswith("[]"):
        rows = body.get(name[:-2])
        return bool(rows) and all(has(row, rest) for row in rows)
    return name in body and (not rest or has(body[name], rest))


async def test_every_result_has_the_promised_fields_and_is_small(rig, connect):
    agent, calls = await good_calls(rig)
    connection = await connect.with_token(agent.token, "legacy")  # the other tests use the newest revision
    for name, (body, is_error) in (await call_each(connection, calls)).items():
        assert not is_error, (name, body)
        assert [path for path in CONTRACT[name].fields.split() if not has(body, path)] == [], name
    assert max(len(text.encode()) for text in connection.answers) < 25_000


async def test_the_toolset_is_small_and_explains_itself_without_the_instructions(connect):
    tools = (await connect()).tools
    shown = [
        {"name": t.name, "description": t.description, "inputSchema": t.input_schema} for t in tools.values()
    ]
    assert len(json.dumps(shown, ensure_ascii=False).encode()) < 20_000
    for name, words in {
        "stage_order": ["places nothing", "place_order", "confirm_token", "60 s"],
        "place_order": [
            "stage_order",
            "pending_approval: NOT placed",
            "get_request",
            "unknown: it may be live",
        ],
        "set_deadman": ["only if you run in a loop", "leave it alone"],
    }.items():
        assert [word for word in words if word not in tools[name].description] == []


async def test_the_three_resources_need_no_token(connect):
    keyless = await connect.with_token(None)

    async def read(uri):
        return json.loads((await keyless.client.read_resource(uri)).contents[0].text)

    listed = (await keyless.client.list_resources()).resources
    assert [each.uri for each in listed] == ["sphx://reject-codes", "sphx://markets", "sphx://api"]
    assert await read("sphx://markets") == await keyless.ok("list_markets", state="all")
    assert all((DOCS.parent / path).exists() for path in (await read("sphx://api"))["documents"])

    codes = {each["code"]: each for each in (await read("sphx://reject-codes"))["codes"]}
    assert set(codes) == set(Code)
    assert await keyless.ok("explain_reject_code", code=" SELF_TRADE ") == codes["self_trade"]
    assert (
        "self_trade?"
        in (await keyless.refused("not_found", "explain_reject_code", code="selftrade"))["error"]
    )
    with pytest.raises(MCPError, match="no resource"):
        await read("sphx://elsewhere")


async def test_each_toolsets_reference_is_what_the_server_says():
    pages = await generate()
    for name, toolset in TOOLSETS.items():
        page = pages[PAGES[name]]
        assert page == PAGES[name].read_text(encoding="utf-8"), "run: make reference"
        assert re.findall(r"^### (\w+)$", page, re.MULTILINE) == [tool.name for tool in toolset.tools]
