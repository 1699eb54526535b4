"""What an agent written for Sphinx's MCP server 0.1.0 relies on. Nothing here may be removed or changed."""

from typing import NamedTuple


class Promise(NamedTuple):
    tier: str
    hints: str
    arguments: dict  # a name that ends in "!" is required
    fields: str  # "a.b" is inside an object, and "a[].b" in each row of a list


def whole(least=None, most=None, default=None):
    bounds = {"minimum": least, "maximum": most, "default": default}
    return {"type": "integer", **{key: value for key, value in bounds.items() if value is not None}}


def one_of(words, default=None):
    return {"type": "string", "enum": words.split(), **({"default": default} if default else {})}


def inside(path, names):
    return " ".join(f"{path}.{name}" for name in names.split()) + " "


POSITIVE = {"type": "integer", "exclusiveMinimum": 0}
TEXT, FLAG = {"type": "string"}, {"type": "boolean"}
READS, CANCELS = "read-only idempotent", "destructive idempotent"
INSTRUMENT = {"instrument_id!": POSITIVE}
ORDER = {
    **INSTRUMENT,
    "side!": one_of("yes no"),
    "action!": one_of("buy sell"),
    "order_type": one_of("limit market", "limit"),
    "count!": POSITIVE,
    "price_pips": whole(),
    "max_cost": POSITIVE,
    "tif": one_of("gtc ioc fok"),
    "sub_account_id": whole(0),
    "reduce_only": FLAG,
    "post_only": FLAG,
    "stp_qualifier": TEXT,
}
MARKET_ROW = (
    "instrument_id symbol display_name class state unit contract_size expiry_date price_feed_id "
    "manifest_hash maker_fee_rate_bps taker_fee_rate_bps"
)
SPEC = (
    "tick_size_uusdc initial_margin_bps maintenance_margin_bps price_band_bps fee_model maker_fee_rate_bps "
    "taker_fee_rate_bps signed_price_domain funding_cap_fp8 contract_size unit"
)
ORDER_FIELDS = (
    "instrument_id side action order_type count price_pips tif sub_account_id reduce_only post_only"
)
MARGIN = "equity im_held mm_required free_collateral margin_withdrawable positions[].instrument_id"
DEADMAN = "armed ttl_ms expires_at_ns fired_count last_fired_at_ns"

# fmt: off
REFERENCE = {
    "list_markets": Promise("keyless", READS,
        {"state": one_of("trading all", "trading"), "class": one_of("perp future event all", "all")},
        inside("markets[]", MARKET_ROW)),
    "get_market": Promise("keyless", READS, INSTRUMENT,
        inside("market", f"{MARKET_ROW} criterion closes_at_ns") + inside("contract_spec", SPEC)
        + "manifest_hash top_of_book.best_yes_bid top_of_book.best_yes_ask"),
    "get_orderbook": Promise("keyless", READS, {**INSTRUMENT, "depth": whole(1, 50, 10)},
        inside("yes_bids[]", "price_pips count") + inside("no_bids[]", "price_pips count")),
    "get_candles": Promise("keyless", READS,
        {**INSTRUMENT, "resolution": one_of("1m 5m 15m 1h 1d", "1h"), "countback": whole(1, 2000),
         "from": whole(), "to": whole(), "side": one_of("yes no")},
        inside("bars[]", "t o h l c v closed")),
    "get_trades": Promise("keyless", READS, {**INSTRUMENT, "limit": whole(1, 500, 50), "cursor": TEXT},
        inside("trades[]", "event_seq ts_ns price_pips count taker_side") + "next_cursor"),
    "get_funding": Promise("keyless", READS, {**INSTRUMENT, "limit": whole(1, 500, 48), "cursor": TEXT},
        inside("funding[]", "boundary_ns rate_fp8 premium_fp8 interest_fp8 skipped") + "next_cursor"),
    "get_open_interest": Promise("keyless", READS, {},
        inside("rows[]", "instrument_id open_interest_contracts open_interest_uusdc") + "engine_seq_applied"),
    "get_contract_spec": Promise("keyless", READS, INSTRUMENT,
        inside("spec", SPEC) + "manifest_hash engine_seq_applied"),
    "get_fees": Promise("keyless", READS, {},
        inside("fees[]", "instrument_id maker_fee_rate_bps taker_fee_rate_bps flat_fee_per_contract_uusdc "
                         "has_funding_fee has_delivery_fee")),
    "get_ercot_prices": Promise("keyless", READS, {"point": TEXT},
        inside("points[].lmp", "value_uusdc observed_at_ns stale")
        + inside("points[].spp", "value_uusdc observed_at_ns stale")
        + inside("points[]", "instrument_id symbol") + "as_of_ns"),
    "get_venue_status": Promise("keyless", READS, {},
        inside("venue", "status books_two_sided last_fill_age_s disk_used_pct failing")
        + inside("services[]", "status latency_ms")),
    "explain_reject_code": Promise("keyless", READS, {"code!": TEXT}, "code kind meaning action"),
    "get_account": Promise("read", READS, {},
        inside("balances[]", "total held available") + inside("margin", MARGIN)
        + "positions[].instrument_id open_orders[].order_id pending_withdrawals"),
    "get_positions": Promise("read", READS, {}, inside("positions[]", "instrument_id sub_account_id")),
    "get_open_orders": Promise("read", READS, {"instrument_id": POSITIVE},
        inside("orders[]", "order_id instrument_id sub_account_id api_side action order_type tif price_pips "
                           "remaining_count")),
    "get_fills": Promise("read", READS, {"limit": whole(1, 500, 50), "cursor": TEXT},
        inside("fills[]", "your_side your_action price_pips count fee_uusdc tag") + "next_cursor"),
    "get_margin": Promise("read", READS, {}, f"{MARGIN} reserved_funding"),
    "get_limits": Promise("read", READS, {},
        inside("write", "enabled limit window_s remaining reset_at_ns")
        + inside("scope", "instrument_allowlist max_order_notional_uusdc max_daily_notional_uusdc "
                          "max_open_orders approval_mode")
        + inside("daily", "day_utc notional_used_uusdc orders notional_cap_uusdc") + "credential_id agent"),
    "get_pending_orders": Promise("read", READS, {},
        inside("pending[]", f"pending_id state {ORDER_FIELDS} notional_uusdc credential_id agent "
                            "created_at_ns expires_at_ns")),
    "get_funding_payments": Promise("read", READS,
        {"instrument_id": POSITIVE, "since_boundary_ns": whole(0), "limit": whole(1, 1000, 50),
         "cursor": TEXT},
        inside("payments[]", "event_seq boundary_ns instrument_id rate_fp8 position_qty mark_ticks "
                             "notional_uusdc payment_uusdc dollar_capped")
        + inside("totals", "paid_uusdc received_uusdc net_uusdc boundaries") + "next_cursor"),
    "get_funding_summary": Promise("read", READS, {},
        inside("instruments[]", "net_uusdc_24h net_uusdc_7d net_uusdc_all boundaries last_payment_uusdc "
                                "last_boundary_ns position_qty_now mark_uusdc last_rate_fp8 "
                                "predicted_next_uusdc next_boundary_ns")
        + "net_uusdc_24h predicted_next_uusdc next_boundary_ns engine_seq_applied estimate_note"),
    "get_deadman": Promise("read", READS, {}, DEADMAN),
    "stage_order": Promise("write", READS, ORDER,
        inside("fees", "maker_fee_rate_bps taker_fee_rate_bps est_taker_fee_uusdc est_maker_fee_uusdc "
                       "est_total_cost_uusdc breakeven_pips")
        + inside("margin", "im_delta im_held_after free_collateral_after utilization_after_bps "
                           "position_if_filled")
        + "book execution would_reject warnings confirm_token confirm_expires_at_ns"),
    "place_order": Promise("write", "", {**ORDER, "confirm_token!": TEXT, "client_order_id": TEXT},
        f"order_id status filled_count resting_count {ORDER_FIELDS} stp_qualifier client_order_id "
        "received_at_ns sent_at_ns answered_at_ns pending_id notional_uusdc expires_at_ns"),
    "cancel_order": Promise("write", CANCELS, {"order_id!": POSITIVE},
        "order_id status sequencer_correlation_id"),
    "cancel_all_orders": Promise("write", CANCELS, {"instrument_id": POSITIVE},
        "status scope estimated_count sequencer_correlation_id mass_cancels[].instrument_id"),
    "set_deadman": Promise("write", CANCELS, {"ttl_ms!": whole(0, 300_000)}, DEADMAN),
}

WHICH_REQUEST = {"pending_id": POSITIVE, "client_order_id": TEXT}
OUTCOME = "pending_id state status decided_by reason approved_count order account mode summary next_step"
OUR_TOOLS = {
    "get_request": Promise("read", READS,
        {**WHICH_REQUEST, "wait_s": {"type": "number", "minimum": 0, "maximum": 50, "default": 0}}, OUTCOME),
    "list_requests": Promise("read", READS,
        {"state": one_of("pending approved sending unknown accepted refused rejected expired withdrawn "
                         "voided"),
         "limit": whole(1, 100, 20), "cursor": TEXT},
        inside("requests[]", f"pending_id state {ORDER_FIELDS} outcome decided_by reason") + "next_cursor"),
    "withdraw_request": Promise("write", CANCELS, WHICH_REQUEST, OUTCOME),
}
# fmt: on
WITH_DAY = {"tif": one_of("gtc day ioc fok")}
OUR_ARGUMENTS = {
    "list_markets": {
        "class": one_of("perp future event spot all", "all"),
        "query": TEXT,
        "limit": whole(1, 200, 30),
        "cursor": TEXT,
    },
    "stage_order": WITH_DAY,
    "get_fees": {"cursor": TEXT},
    "get_positions": {"cursor": TEXT},
    "get_open_orders": {"cursor": TEXT},
    "place_order": WITH_DAY
    | {"rationale": TEXT, "probability": {"type": "number", "minimum": 0, "maximum": 1}},
}
CONTRACT = REFERENCE | OUR_TOOLS


def tier(*tiers):
    return {name for name, promise in CONTRACT.items() if promise.tier in tiers}
