"""A call that is answered directly gets what the MCP library would have sent."""

import json
import re
from unittest.mock import patch

import httpx

from signoff_server.tools import endpoint
from tests.support.bare_agent import tool_call

NEW = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": NEW, "io.modelcontextprotocol/clientCapabilities": {}}
ROUTING = {"MCP-Protocol-Version": NEW, "Mcp-Method": "tools/call", "Mcp-Name": "list_markets"}
CALL = tool_call("list_markets", {"query": "FED"})


def with_params(**changes):
    return CALL | {"params": CALL["params"] | changes}


DIRECT = [
    (CALL, {}),
    (CALL | {"id": 'é"\u2028'}, {"MCP-Protocol-Version": "2025-11-25"}),
    (CALL | {"id": 2**70}, {"MCP-Protocol-Version": "2024-11-05"}),
    (CALL | {"params": {"name": "get_limits"}}, {"Content-Type": "application/json; charset=utf-8"}),
    (CALL, {"Accept": "*/*"}),
    (with_params(arguments={"limit": "many"}), {}),
    (with_params(_meta={"progressToken": 1}), {}),
    (with_params(_meta=META), ROUTING),
    (with_params(_meta=META, arguments={"limit": "many"}), ROUTING),
]
LEFT_TO_THE_LIBRARY = [
    (with_params(name='no "such" tool é'), {}),
    (CALL | {"id": True}, {}),
    (CALL | {"id": None}, {}),
    (CALL | {"jsonrpc": "1.0"}, {}),
    (CALL | {"result": {}}, {}),
    ([CALL], {}),
    (with_params(name=5), {}),
    (with_params(arguments=[1]), {}),
    (with_params(_meta="text"), {}),
    (with_params(task={}), {}),
    (CALL, {"Accept": "text/html"}),
    (CALL, {"Content-Type": "text/plain"}),
    (CALL, {"MCP-Protocol-Version": "1999-01-01"}),
    (CALL, ROUTING),
    (with_params(_meta=META), ROUTING | {"Mcp-Name": "get_limits"}),
    (with_params(_meta=META | {"io.modelcontextprotocol/clientInfo": 5}), ROUTING),
]


async def test_a_direct_answer_is_the_librarys(rig):
    token = (await rig.add_agent()).token
    usual = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json",
    }

    async def answer(message, headers):
        response = await http.post("/mcp", content=json.dumps(message), headers=headers)
        text = re.sub(r'(correlation_id\\?":\\?")\w+', r"\1", response.text)
        kind = response.headers.get("content-type")
        return response.status_code, kind, json.loads(text) if text.startswith("{") else text

    async with httpx.AsyncClient(base_url=rig.url, headers=usual, verify=False, trust_env=False) as http:
        for case in DIRECT + LEFT_TO_THE_LIBRARY:
            with patch.object(endpoint, "direct_call", return_value=None):
                theirs = await answer(*case)
            manager = endpoint.StreamableHTTPSessionManager
            with patch.object(
                manager, "handle_request", autospec=True, side_effect=manager.handle_request
            ) as library:
                assert await answer(*case) == theirs, case
            assert library.called != any(case is each for each in DIRECT), case
