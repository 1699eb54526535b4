from tests.support.rig import EVENT


async def preview(agent, **changes):
    """By default 10 YES at $0.63, which fills at once."""
    order = {"symbol": EVENT, "action": "buy", "count": 10, "limit_price": "0.63"} | changes
    return await agent.ok("preview_order", **order)


async def place(agent, client_order_id=None, **changes):
    token = (await preview(agent, **changes))["confirm_token"]
    return await agent.ok("place_order", confirm_token=token, client_order_id=client_order_id)
