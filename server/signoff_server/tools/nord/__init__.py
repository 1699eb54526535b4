"""The tools of N1's MCP server for Nord, on any account that has perpetuals. See docs/nord-tools.md."""

from typing import Any

from pydantic import BaseModel

from signoff_server.tools.nord import account, controls, markets, orders, requests, trading
from signoff_server.tools.nord.errors import restate
from signoff_server.tools.nord.shapes import Answer
from signoff_server.tools.registry import Call, Toolset

_UNDER_WAY = ("prepared", "submitting")


class _NordToolset(Toolset):
    async def answer(self, call: Call, name: str, sent: dict[str, Any]) -> tuple[BaseModel, bool]:
        """What is not `ok` is an error, unless it is still on its way: clients retry errors, or give up."""
        body, _ = await super().answer(call, name, sent)
        return body, not (isinstance(body, Answer) and (body.ok or body.data.state in _UNDER_WAY))


TOOLSET = _NordToolset(
    tools=(
        markets.nord_list_markets,
        markets.nord_get_market,
        account.nord_get_connection,
        account.nord_get_account,
        account.nord_list_positions,
        orders.nord_list_open_orders,
        orders.nord_list_order_history,
        orders.nord_get_order,
        trading.nord_preview_order,
        trading.nord_place_order,
        trading.nord_cancel_order,
        requests.nord_get_request,
        requests.withdraw_request,
        controls.get_limits,
        controls.get_deadman,
        controls.set_deadman,
    ),
    resources=(),
    restate=restate,
)
