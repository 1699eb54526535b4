"""What `signoff doctor` asks of ParlayX. It changes nothing."""

from collections.abc import Awaitable

from signoff_server.venues.parlayx.api import Api
from signoff_server.venues.parlayx.listings import exact
from signoff_server.venues.parlayx.settings import ParlayXSettings
from signoff_server.venues.remote.checkup import MOST_SKEW_S, clock_skew, tried
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.finding import Finding
from signoff_shared.money import usd

_CHECK_KEY = "Check the network, that key_id and the private key are one key's, and that it is not revoked."


async def checkup(settings: ParlayXSettings, api: Api, clock: Clock) -> list[Finding]:
    async def asked(check: str, finding: Awaitable[Finding]) -> Finding:
        try:
            with api.refusing():
                return await finding
        except ValueError:
            fix = "Check base_url, and upgrade the parlayx package."
            return Finding.failed(check, "ParlayX's reply could not be read.", fix)

    # The clock is first: ParlayX answers it however wrong ours is, and a wrong one fails the others.
    enable = f"If the key works, ask ParlayX to enable {settings.exchange}."
    return [
        await tried("clock", asked("clock", _clock(api, clock)), _CHECK_KEY),
        await tried("key", asked("key", _key(api, settings)), _CHECK_KEY),
        await tried("balance", asked("balance", _balance(api)), enable),
    ]


async def _clock(api: Api, clock: Clock) -> Finding:
    ahead_s = clock() // SECOND_NS - (await api.sdk.get_time()).time
    fix = f"Turn on automatic time. ParlayX refuses a signature that is {MOST_SKEW_S} s out."
    return clock_skew("ParlayX", ahead_s, fix)


async def _key(api: Api, settings: ParlayXSettings) -> Finding:
    may_trade = "trade" in (await api.sdk.whoami()).capabilities
    if settings.trading and not may_trade:
        fix = "Use a key with the trade capability, or remove `trading = true`."
        return Finding.failed("key", "It may only read.", fix)
    return Finding.ok("key", f"ParlayX takes it, and it may {'trade' if may_trade else 'read'}.")


async def _balance(api: Api) -> Finding:
    if available_usd := exact((await api.exchange.get_balance()).available):
        return Finding.ok("balance", f"{usd(available_usd)} is available.")
    return Finding.warning("balance", "Nothing is available.", "Fund the account.")
