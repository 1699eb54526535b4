"""The whole server, with its first account at the stand-in."""

from contextlib import aclosing, asynccontextmanager

from signoff_shared.api.actions import AddAgent
from signoff_shared.clock import SECOND_NS
from signoff_shared.policy import AgentPolicy
from tests.support.rig import Rig
from tests.tools.connection import Connections
from tests.venues.alpaca.timeline import new_york


class AlpacaRig(Rig):
    """The account is reconciled only by `tick`, `catch_up` and `go_to`."""

    async def start(self, **how):
        await super().start(**how)
        self.stop_task("reconcile alpaca")

    async def instrument_id(self, symbol, account="alpaca"):
        return await super().instrument_id(symbol, account)

    async def plain(self, name="scout", **policy):
        """Adds an agent of the plain toolset, and connects as it over MCP."""
        added = await self.act(AddAgent(name=name, toolset="plain", policy=AgentPolicy(**policy)))
        return await self.connect.with_token(added.token)

    async def catch_up(self, seconds=1):
        """By default, long enough for reads to show all that has happened."""
        self.clock.advance(seconds)
        await self.tick()

    async def go_to(self, new_york_time):
        """`go_to("2026-03-02 16:00")`"""
        await self.catch_up((new_york(new_york_time) - self.clock()) / SECOND_NS)


@asynccontextmanager
async def serving(alpaca, folder, others="", **settings):
    """`others` is more of config.toml, and `settings` change the account's table."""
    async with AlpacaRig(folder / "home", alpaca.config(folder, **settings) + others, alpaca.clock) as rig:
        await rig.tick()
        async with aclosing(Connections(rig)) as rig.connect:
            yield rig
