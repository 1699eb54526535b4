"""The tools of ParlayX's MCP server: 30 reads and 19 writes, over one account for each exchange."""

from dataclasses import replace

from signoff_server.tools.controls import get_deadman, set_deadman
from signoff_server.tools.parlayx import (
    amending,
    controls,
    discovery,
    kalshi,
    limitless,
    polymarket,
    prophetx,
    requests,
)
from signoff_server.tools.parlayx.errors import restate
from signoff_server.tools.parlayx.exchanges import closed_everywhere
from signoff_server.tools.registry import Toolset

TOOLSET = Toolset(
    tools=(
        controls.whoami,
        controls.get_time,
        *discovery.READS,
        *polymarket.READS,
        *kalshi.READS,
        *prophetx.READS,
        *limitless.READS,
        *polymarket.WRITES,
        *kalshi.WRITES,
        *amending.WRITES,
        *prophetx.WRITES,
        *limitless.WRITES,
        controls.get_limits,
        requests.get_request,
        get_deadman,
        replace(requests.withdraw_request, gate=closed_everywhere),
        replace(set_deadman, gate=closed_everywhere),  # one timer covers all of the agent's accounts
    ),
    resources=(),
    restate=restate,
)
