"""What `signoff doctor` asks of Kalshi. It only reads."""

from decimal import Decimal
from email.utils import parsedate_to_datetime

import httpx

from signoff_server.venues.kalshi import replies
from signoff_server.venues.kalshi.api import Api
from signoff_server.venues.kalshi.cash import Cash
from signoff_server.venues.kalshi.settings import KalshiSettings
from signoff_shared.clock import DAY_NS, SECOND_NS, Clock, ns_of, span, utc_day
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.money import usd

_SAFE_SKEW_NS = 5 * SECOND_NS  # Kalshi is known to take this much, and to refuse 30 s
_RENEW_WITHIN_NS = 7 * DAY_NS
_SET_CLOCK = "Turn on this machine's automatic time (NTP)."
_RENEW = "Sign in to Kalshi from a place that it serves, and renew the API key's location attestation."
_NEW_KEY = "Make an API key with the scopes read and write::trade."


def troubles(status: replies.ExchangeStatus) -> list[str]:
    shards = status.exchange_index_statuses or [status]
    return [
        f"Kalshi {'has paused trading' if shard.exchange_active else 'is under maintenance'}"
        + (f" on shard {shard.exchange_index}." if len(shards) > 1 else ".")
        for shard in shards
        if not (shard.exchange_active and shard.trading_active)
    ]


async def checkup(api: Api, settings: KalshiSettings, clock: Clock) -> list[Finding]:
    findings = []
    try:
        response = await api.fetch("/exchange/status")
        if response.status_code == httpx.codes.FORBIDDEN:
            fix = "Run Signoff from a place that Kalshi serves."
            return [Finding.failed("region", api.complaint(response).text, fix)]
        if response.status_code != httpx.codes.UNAUTHORIZED:  # the key's own check says why
            findings.append(_venue(api.parse(replies.ExchangeStatus, response)))
        if api.key:
            findings += await _account(api, api.key.key_id, settings, clock)
    except Refusal as refusal:
        fix = "Check this machine's network, and base_url if it is set. Then try again."
        findings.append(Finding.failed("venue", refusal.cause, fix))
    return findings


async def _account(api: Api, key_id: str, settings: KalshiSettings, clock: Clock) -> list[Finding]:
    response = await api.fetch_balance()
    if response.is_client_error:
        complaint = api.complaint(response)
        if complaint.code == "header_timestamp_expired":
            detail = f"{_clock(response, clock()).detail} {complaint.text}"
            return [Finding.failed("clock", detail, _SET_CLOCK)]
        fix = (
            f"Use a key_id and a private key that were made together on Kalshi's {settings.environment} site."
            if response.status_code == httpx.codes.UNAUTHORIZED
            else "Check the key's read scope, `subaccount`, and that Kalshi serves this machine's location."
        )
        return [Finding.failed("key", complaint.text, fix)]
    cash = api.parse(replies.Balance, response)
    findings = [_clock(response, clock()), _balance(cash, await Cash(api, clock).shards_usd(cash) or {})]

    # A key that is tied to a subaccount may be denied these two.
    response = await api.fetch("/api_keys")
    keys = api.parse(replies.ApiKeys, response) if response.is_success else None
    scopes = (
        next((set(key.scopes) for key in keys.api_keys if key.api_key_id == key_id), None) if keys else None
    )
    findings += [_key(scopes, settings.trading), _region(keys, clock())]
    if (response := await api.fetch("/account/limits")).is_success:
        findings.append(_rate_limits(api.parse(replies.Limits, response), settings))
    return findings


def _venue(status: replies.ExchangeStatus) -> Finding:
    if failing := troubles(status):
        fix = "Wait for it to resume. It pauses on Thursdays from 03:00 to 05:00 ET."
        return Finding.warning("venue", " ".join(failing), fix)
    return Finding.ok("venue", "Kalshi answers, and is trading.")


def _clock(response: httpx.Response, now_ns: int) -> Finding:
    try:
        ahead_ns = now_ns - ns_of(parsedate_to_datetime(response.headers.get("date")))
    except (ValueError, TypeError):
        detail = "Kalshi's answer has no time to compare this machine's with."
        return Finding.warning("clock", detail, _SET_CLOCK)
    if abs(ahead_ns) <= _SAFE_SKEW_NS:
        return Finding.ok("clock", "This machine's clock is within 5 s of Kalshi's.")
    detail = (
        f"This machine's clock is {span(abs(ahead_ns))} {'ahead of' if ahead_ns > 0 else 'behind'} Kalshi's."
    )
    return Finding.warning("clock", detail, _SET_CLOCK)


def _balance(cash: replies.Balance, shards_usd: dict[int, Decimal]) -> Finding:
    shards = ", ".join(f"{usd(amount_usd)} on shard {shard}" for shard, amount_usd in shards_usd.items())
    detail = f"{usd(cash.balance_dollars)} is available" + (f": {shards}." if shards else ".")
    if cash.balance_dollars > 0:
        return Finding.ok("balance", detail)
    fix = "Add cash at Kalshi, on the shard of the markets that you trade."
    return Finding.warning("balance", detail, fix)


def _key(scopes: set[str] | None, is_for_trading: bool) -> Finding:
    if scopes is None:
        return Finding.ok("key", "Kalshi accepts the key, and does not list its scopes.")
    if is_for_trading and not scopes & {"write", "write::trade"}:
        detail = "trading = true, and the key may only read."
        return Finding.failed("key", detail, _NEW_KEY)
    if scopes & {"write", "write::transfer"}:
        detail = "Kalshi accepts the key. It can also transfer money, which Signoff never does."
        return Finding.warning("key", detail, _NEW_KEY)
    return Finding.ok("key", "Kalshi accepts the key.")


def _region(keys: replies.ApiKeys | None, now_ns: int) -> Finding:
    if keys is None or keys.api_key_region_expiration_ts is None:
        detail = "Kalshi shows no location attestation, so only an order would reveal a regional block."
        return Finding.warning("region", detail, _RENEW)
    ends_ns = keys.api_key_region_expiration_ts * SECOND_NS
    if ends_ns <= now_ns:
        detail = f"The account's location attestation lapsed on {utc_day(ends_ns)}."
        return Finding.failed("region", detail, _RENEW)
    detail = f"The account's location attestation lasts until {utc_day(ends_ns)}."
    if ends_ns - now_ns < _RENEW_WITHIN_NS:
        return Finding.warning("region", detail, _RENEW)
    return Finding.ok("region", detail)


def _rate_limits(limits: replies.Limits, settings: KalshiSettings) -> Finding:
    reads, writes = limits.read.refill_rate, limits.write.refill_rate
    detail = f"Kalshi allows {reads} read and {writes} write tokens a second."
    if settings.read_tokens_per_s <= reads and settings.write_tokens_per_s <= writes:
        return Finding.ok("rate limit", detail)
    fix = "Lower read_tokens_per_s and write_tokens_per_s to those figures."
    return Finding.warning("rate limit", detail, fix)
