"""For an agent that was written for no venue: dollars, symbols and ISO times. See docs/plain-tools.md."""

from signoff_server.tools.plain import controls, markets, placing, portfolio, requests
from signoff_server.tools.plain.errors import restate
from signoff_server.tools.plain.symbols import with_clear_symbols
from signoff_server.tools.registry import Toolset

_TOOLS = (
    markets.find_markets,
    markets.get_market,
    portfolio.get_portfolio,
    controls.get_limits,
    portfolio.get_results,
    placing.preview_order,
    placing.place_order,
    requests.get_request,
    requests.list_orders,
    requests.cancel,
    controls.set_deadman,
)

TOOLSET = Toolset(
    tools=[with_clear_symbols(each) for each in _TOOLS],
    resources=(),
    restate=restate,
    most_wait_s=4,  # openai-agents and Google's ADK give up on a call after 5 s
)
