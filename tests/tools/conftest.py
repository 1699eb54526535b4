import pytest

from signoff_shared.api.actions import AddAgent
from signoff_shared.policy import AgentPolicy
from tests.tools.connection import Connections


@pytest.fixture
async def connect(rig):
    connections = Connections(rig)
    yield connections
    await connections.aclose()


@pytest.fixture
def plain(rig, connect):
    """Add an agent of the plain toolset, and connect as it."""

    async def add(name="scout", **policy):
        added = await rig.act(AddAgent(name=name, toolset="plain", policy=AgentPolicy(**policy)))
        return await connect.with_token(added.token)

    return add
