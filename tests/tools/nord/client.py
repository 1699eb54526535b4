"""An agent of the nord toolset, on a real MCP connection."""

from itertools import count

from signoff_shared.api.actions import AddAgent
from signoff_shared.policy import AgentPolicy

CLOB = "SOL-PERP"  # bid 149.95, ask 150.05, in steps of 0.001
RFQ = "GOLD-RFQ"  # the house answers at 2,399.50 and 2,400.50, in steps of 0.0001


async def add_agent(rig, name="fjord", account=None, **policy):
    """Returns its token."""
    action = AddAgent(name=name, account=account, toolset="nord", policy=AgentPolicy(**policy))
    return (await rig.act(action)).token


def limit(market_id, **changes):
    """By default it buys 0.5 at $149, which rests on the paper venue's CLOB market."""
    order = {"marketId": market_id, "side": "buy", "type": "limit", "baseSize": "0.5", "limitPrice": "149"}
    return _without_nulls(order | changes)


def market(market_id, **changes):
    """By default it is the reference's example: $100, within 0.5%."""
    order = {"marketId": market_id, "side": "buy", "type": "market", "quoteNotional": "100"}
    return _without_nulls(order | {"slippageBps": 50, "reduceOnly": False} | changes)


def _without_nulls(order):
    return {name: value for name, value in order.items() if value is not None}


class NordAgent:
    def __init__(self, connection):
        self.connection, self.rig, self._numbers = connection, connection.rig, count(1)

    async def call(self, name, /, **arguments):
        body, is_error = await self.connection.call(name, **arguments)
        is_under_way = not body["ok"] and body.get("data", {}).get("state") in ("prepared", "submitting")
        assert (body["ok"] or is_under_way) is not is_error
        return body

    async def data(self, name, /, **arguments):
        body = await self.call(name, **arguments)
        assert body["ok"], body
        return body["data"]

    async def error(self, code, name, /, **arguments):
        body = await self.call(name, **arguments)
        assert "data" not in body and body["error"]["code"] == code, (arguments, body)
        assert body["error"]["message"] and body["error"]["hint"] and body["error"]["correlationId"]
        return body["error"]

    async def record(self, name, /, **arguments):
        body = await self.call(name, **arguments)
        assert "data" in body, body
        assert body["ok"] == (body["data"]["state"] == "accepted") == ("error" not in body["data"])
        return body["data"]

    async def market_id(self, symbol=CLOB):
        [row] = (await self.data("nord_list_markets", search=symbol))["items"]
        return row["marketId"]

    async def place(self, order, request_id=None, **more):
        request_id = request_id or f"order-{next(self._numbers)}"
        return await self.record("nord_place_order", requestId=request_id, order=order, **more)

    async def refused(self, code, order, request_id="refused"):
        return await self.error(code, "nord_place_order", requestId=request_id, order=order)

    async def cancel(self, placed, request_id=None):
        request_id = request_id or f"cancel-{next(self._numbers)}"
        return await self.record("nord_cancel_order", requestId=request_id, orderId=placed["orderId"])

    async def again(self, record, **more):
        return await self.record("nord_get_request", requestId=record["id"], **more)

    async def approve(self, record, count=None):
        """The operator does. Returns the record as it then stands."""
        story = await self.rig.operator.story(int(record["approval"]["pendingId"]))
        await self.rig.approve(story.request, count)
        return await self.again(record)
