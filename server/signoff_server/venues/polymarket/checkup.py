"""What `signoff doctor` asks of Polymarket without a key."""

import asyncio

from signoff_server.core.records import MarketQuery
from signoff_server.venues.polymarket.catalogue import Catalogue
from signoff_server.venues.polymarket.hosts import Hosts
from signoff_server.venues.remote.checkup import clock_skew, tried
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.finding import Finding

CHECK_NETWORK = "Check this machine's network, and any address that config.toml gives for the account."


async def check_public(hosts: Hosts, catalogue: Catalogue, clock: Clock) -> list[Finding]:
    checks = {"clock": _clock(hosts, clock), "markets": _markets(catalogue)}
    return await asyncio.gather(*(tried(check, finding, CHECK_NETWORK) for check, finding in checks.items()))


async def _clock(hosts: Hosts, clock: Clock) -> Finding:
    theirs_s = await hosts.clob.get(int, "/time")
    fix = "Turn on automatic time. Requests and expiries are signed with this clock."
    return clock_skew("Polymarket", clock() // SECOND_NS - theirs_s, fix)


async def _markets(catalogue: Catalogue) -> Finding:
    await catalogue.page(MarketQuery(limit=1))
    return Finding.ok("markets", "They can be listed.")
