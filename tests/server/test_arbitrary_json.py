"""Whatever is sent to a tool or a route, the answer is a result or a refusal with a cause."""

import asyncio
import json
import logging
import os
from typing import get_args
from urllib.parse import quote

import httpx
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from signoff_server.api.routes import with_token, without_token
from signoff_server.tools import rate_limit
from signoff_shared.api import actions
from signoff_shared.api.drafts import OrderDraft
from signoff_shared.codes import Code
from signoff_shared.signing import sign
from tests.support.bare_agent import tool_call
from tests.support.rig import EVENT, Rig
from tests.tools import tour as sphinx_tour
from tests.tools.nord import tour as nord_tour
from tests.tools.parlayx import tour as parlayx_tour
from tests.tools.parlayx.client import through_parlayx

EDGES = [0, 1, -1, 2**31, 2**53, 2**63, 10**400, 1e308, 5e-324, 0.5, "", " ", "\0", "\ud800", "x" * 20_000]
EDGES += [
    "NaN",
    "Infinity",
    "-0",
    "1e999999999",
    "1e-999999999",
    "9" * 5000,
    "0." + "0" * 40 + "1",
    "١٢",
    "²",
]
LETTERS = st.characters(exclude_categories=["Cs"])  # the default, which takes seconds to work out
ANY_JSON = st.sampled_from(EDGES) | st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(LETTERS) | st.sampled_from(EDGES),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(LETTERS, max_size=5), inner, max_size=3)
    ),
    max_leaves=5,
)
ROUNDS = int(os.environ.get("SIGNOFF_TEST_ROUNDS", 5))  # each calls everything once
WAITS = ("wait_s", "waitSeconds")


def damaged(draw, good, names=()):
    """`good` with one part, at any depth, replaced. `names` are further keys that it may have."""
    if isinstance(good, list) and good and draw(st.booleans()):
        return [damaged(draw, good[0]), *good[1:]]
    if isinstance(good, dict) and (keys := sorted({*good, *names})) and draw(st.integers(0, 9)):
        key = draw(st.sampled_from(keys))
        return good | {key: damaged(draw, good.get(key))}
    return draw(ANY_JSON)


@pytest.fixture
async def rig(request, tmp_path):
    async with getattr(request, "param", Rig)(tmp_path) as rig:
        yield rig


@pytest.fixture
def throw(rig, caplog, monkeypatch):
    """Runs `attempt(draw, send)` many times, in a thread beside the server."""
    monkeypatch.setattr(rate_limit, "CALLS_PER_S", 10**6)

    def run(attempt, token):
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
        headers["Content-Type"] = "application/json"

        def send(method, path, body=None):
            response = http.request(method, path, content=json.dumps(body))
            assert response.is_success or "error" in response.json()
            assert response.status_code != 500 and Code.INTERNAL_ERROR not in response.text.lower()
            assert [each for each in caplog.records if each.levelno >= logging.ERROR] == []
            return response

        # The server's state moves on between tries, so shrinking takes minutes and tells little.
        @settings(max_examples=ROUNDS, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(st.data())
        def check(data):
            caplog.clear()
            attempt(data.draw, send)

        with httpx.Client(
            base_url=rig.url, headers=headers, verify=False, trust_env=False, timeout=30
        ) as http:
            check()

    return lambda *arguments: asyncio.to_thread(run, *arguments)


@pytest.mark.parametrize(
    ("tour", "rig"), [(sphinx_tour, Rig), (nord_tour, Rig), (parlayx_tour, through_parlayx)], indirect=["rig"]
)
async def test_every_tool(rig, throw, tour):
    agent, calls = await tour.good_calls(rig)
    fields = {}

    def attempt(draw, send):
        if not fields:
            listed = send("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).json()[
                "result"
            ]["tools"]
            fields.update(
                {tool["name"]: set(tool["inputSchema"]["properties"]) - {*WAITS} for tool in listed}
            )
        for name, good in calls.items():
            send("POST", "/mcp", tool_call(name, damaged(draw, good, fields[name])))
        send("POST", "/mcp", damaged(draw, tool_call("get_limits", {})))

    await throw(attempt, agent.token)


async def test_every_action_signed_or_not(rig, throw):
    agent = await rig.add_agent()
    approval = await rig.approval(await agent.place())
    needed = {"pending_id": 1, "order_ids": [1], "placed": True, "name": "scout", "instrument_id": 1}
    needed |= {"changes": {"max_daily_usd": "5"}, "price": "0.5", "outcome": "no", "fault": "none"}
    needed |= {"public_key": "a" * 64, "recovery_key": "b" * 64, "scope": {"agent": "scout"}}
    needed |= {"seal_keys": {"paper": "c" * 64}, "copies": {"paper": {"a" * 64: "c" * 160}}}
    needed |= {"account": "paper", "kind": "deposit", "amount_usd": "5"}
    needed |= {"passkey": {"credential_id": "a", "public_key": "b", "origin": "c", "is_synced": False}}
    own = await rig.operator.draft(OrderDraft(market=EVENT, action="buy", count=1, stop_price="0.50"))
    needed |= own.model_dump(mode="json", include={"protection"}) | {"proposal": own.draft, "stop_ids": [1]}
    kinds = [kind for kind in get_args(get_args(actions.AnyAction)[0]) if kind is not actions.Shutdown]
    needed = approval.model_dump(mode="json", exclude={"do"}) | needed

    def attempt(draw, send):
        for kind in kinds:
            good = kind(**{name: needed[name] for name in kind.model_fields if name in needed})
            action = damaged(draw, good.model_dump(mode="json"))
            send("POST", "/api/v1/actions", action)
            statement = {"server_id": rig.desk.server_id, "operator": "ana", "action": action}
            statement |= {
                "nonce": rig.desk.new_secret(),
                "issued_at_ns": rig.clock(),
                "head": dict(rig.desk.events.head),
            }
            signed = sign(_Verbatim(statement), rig.key).model_dump()
            send("POST", "/api/v1/signed-actions", signed)
        for path in ("/api/v1/signed-actions", "/api/v1/recover"):
            send("POST", path, damaged(draw, signed))

    await throw(attempt, rig.identity.token)


async def test_every_route_that_reads(rig, throw):
    await (await rig.add_agent()).place()
    routes = [route for route in with_token.routes + without_token.routes if "GET" in route.methods]

    def attempt(draw, send):
        for route in (route for route in routes if not route.path.endswith("/events")):
            good = {"pending_id": 1, "account": "paper", "since_ns": 0, "until_ns": 1}
            names = [field.name for field in route.dependant.path_params + route.dependant.query_params]
            values = {field.name: 1 for field in route.dependant.path_params}
            values |= {name: good[name] for name in names if name in good}
            values |= {draw(st.sampled_from(names)): draw(ANY_JSON)} if names else {}
            texts = {
                name: quote(str(value)[:6000], safe="", errors="surrogatepass")
                for name, value in values.items()
            }
            send("GET", route.path.format(**texts) + "?" + "&".join(map("=".join, texts.items())))

    await throw(attempt, rig.identity.token)


class _Verbatim(dict):
    """A statement that no model has checked."""

    def model_dump_json(self):
        return json.dumps(self)
