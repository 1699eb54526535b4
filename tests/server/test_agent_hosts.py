"""An agent in a container, or behind a tunnel, calls the server by another name."""

import pytest

from signoff_server.config import load_config
from signoff_shared.errors import Refusal
from tests.support.bare_agent import BareAgent, tool_call
from tests.support.rig import FROZEN_PAPER, Rig

HOSTS = 'agent_hosts = ["http://Host.Docker.Internal:7447/mcp", "*.tunnel.example"]\n'


async def test_an_allowed_name_reaches_only_the_tools_and_only_with_a_token(tmp_path):
    async with (
        Rig(tmp_path, HOSTS + FROZEN_PAPER) as rig,
        BareAgent(rig.url, (await rig.add_agent()).token) as agent,
    ):

        async def call_as(host, **headers):
            return await agent.http.post(
                "/mcp", json=tool_call("list_markets", {}), headers={"Host": host, **headers}
            )

        for host in ("host.docker.internal:7447", "abc.tunnel.example"):
            assert (await call_as(host)).json()["result"]["isError"] is False
            assert (await call_as(host, Origin=f"http://{host}")).status_code == 403
        other = (await call_as("desk.example:7447")).json()
        assert other["code"] == "forbidden_host" and 'agent_hosts = ["desk.example"]' in other["hint"]

        as_operator = {"Host": "host.docker.internal", "Authorization": f"Bearer {rig.identity.token}"}
        assert (await agent.http.get("/api/v1/overview", headers=as_operator)).status_code == 403
        del agent.http.headers["Authorization"]
        assert (await call_as("host.docker.internal")).status_code == 401
        assert (await call_as("localhost")).status_code == 200


def test_one_name_needs_no_list_and_a_star_needs_a_domain(tmp_path):
    def read(value):
        (path := tmp_path / "config.toml").write_text(f"agent_hosts = {value}\n{FROZEN_PAPER}")
        return load_config(path).agent_hosts

    assert read('"172.17.0.1"') == ["172.17.0.1"]
    for value in ('["*"]', '["*.com"]', '[""]', '"a.example, b.example"'):
        with pytest.raises(Refusal, match=r"agent_hosts.*write each name"):
            read(value)
