"""The default toolset: the names, arguments, units and results of Sphinx's MCP server, on every account."""

from signoff_server.tools.registry import Toolset
from signoff_server.tools.sphinx import (
    account,
    cancel,
    funding,
    limits,
    markets,
    placing,
    prices,
    reference,
    requests,
    venue,
)
from signoff_server.tools.sphinx.units import restate

TOOLSET = Toolset(
    tools=(
        markets.list_markets,
        markets.get_market,
        prices.get_orderbook,
        prices.get_candles,
        prices.get_trades,
        funding.get_funding,
        venue.get_open_interest,
        markets.get_contract_spec,
        markets.get_fees,
        venue.get_ercot_prices,
        venue.get_venue_status,
        reference.explain_reject_code,
        account.get_account,
        account.get_positions,
        account.get_open_orders,
        account.get_fills,
        account.get_margin,
        limits.get_limits,
        requests.get_pending_orders,
        requests.get_request,
        requests.list_requests,
        funding.get_funding_payments,
        funding.get_funding_summary,
        cancel.get_deadman,
        placing.stage_order,
        placing.place_order,
        requests.withdraw_request,
        cancel.cancel_order,
        cancel.cancel_all_orders,
        cancel.set_deadman,
    ),
    resources=reference.RESOURCES,
    restate=restate,
)
