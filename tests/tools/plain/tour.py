"""A good call of each tool, for a client in another language to make."""

from signoff_shared.api.actions import AddAgent
from tests.support.rig import EVENT, Agent
from tests.tools.tour import FROM_STAGE


async def good_calls(rig):
    agent = Agent(rig, "scout", (await rig.act(AddAgent(name="scout", toolset="plain"))).token)
    filled = await rig.approve(await agent.place())
    waiting = await agent.place(5, "0.50")
    await rig.tick()
    return agent, {
        "find_markets": {"query": "fed"},
        "get_market": {"symbol": EVENT},
        "get_portfolio": {},
        "get_limits": {},
        "get_results": {"since": "7d"},
        "preview_order": {"symbol": EVENT, "action": "buy", "amount_usd": "20"},
        "place_order": {"confirm_token": FROM_STAGE},
        "get_request": {"pending_id": filled.pending_id},
        "list_orders": {},
        "cancel": {"pending_id": waiting.pending_id},
        "set_deadman": {"ttl_s": 60},
    }
