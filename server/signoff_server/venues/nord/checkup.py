"""What `signoff doctor` asks of a Nord account. It signs nothing."""

from signoff_server.core.records import Session
from signoff_server.venues.nord.api import Api
from signoff_server.venues.nord.rows import User
from signoff_server.venues.nord.sessions import Sessions, address_of
from signoff_shared.clock import HOUR_NS, SECOND_NS, Clock, span
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.money import usd

MOST_SKEW_S = 10  # an RFQ sample's age is measured by this machine's clock
SOON_NS = 12 * HOUR_NS


async def checkup(api: Api, sessions: Sessions, clock: Clock) -> list[Finding]:
    findings = []
    try:
        timestamp_s = await api.timestamp_s()
        findings.append(_clock(clock() // SECOND_NS - timestamp_s))
        if wallet := sessions.keys.wallet:
            user = await api.find(User, f"/user/{address_of(wallet)}")
            if not (user and api.account_id in user.account_ids):
                return [*findings, _not_owned(api.account_id, address_of(wallet), user)]
        findings.append(_key(sessions, await sessions.describe(timestamp_s), timestamp_s * SECOND_NS))
        cash_usd = sum(row.amount for row in (await api.account()).balances if row.token == "USDC")
    except Refusal as refusal:
        is_setup = refusal.code is Code.BAD_SETUP
        fix = (
            refusal.hint if is_setup else "Check the network and base_url, and that Nord serves your region."
        )
        check = "account" if is_setup else "connection"
        return [*findings, Finding.failed(check, refusal.cause, fix)]
    if cash_usd and cash_usd > 0:
        return [*findings, Finding.ok("balance", f"{usd(cash_usd)} of USDC.")]
    empty = Finding.warning("balance", "It holds no USDC.", "Deposit on Nord.")
    return [*findings, empty]


def _clock(ahead_s: int) -> Finding:
    detail = f"This machine is {abs(ahead_s)} s {'ahead of' if ahead_s > 0 else 'behind'} Nord's engine."
    if abs(ahead_s) <= MOST_SKEW_S:
        return Finding.ok("clock", detail)
    fix = "Set this machine's clock by NTP. If it is right, Nord's engine has stalled."
    return Finding.warning("clock", detail, fix)


def _not_owned(account_id: int, address: str, user: User | None) -> Finding:
    detail = f"Wallet {address} does not own account {account_id}."
    fix = "Check the key and environment. A wallet has an account from its first deposit."
    if user and user.account_ids:
        fix = f"Set account_id to one of its own: {', '.join(map(str, user.account_ids))}."
    return Finding.failed("key", detail, fix)


def _key(sessions: Sessions, session: Session, now_ns: int) -> Finding:
    if sessions.keys.wallet and not session.problem:
        detail = "The wallet owns the account, and Signoff opens its sessions."
        return Finding.ok("key", detail)
    if not (sessions.keys.wallet or sessions.keys.session):
        return Finding.ok("key", "There is none, so the account can only be read.")
    fix = "Open a new session and give Signoff its key, or give it the wallet's key in its place."
    if session.problem or session.expires_at_ns is None:
        return Finding.failed("key", session.problem or "", fix)
    left_ns = session.expires_at_ns - now_ns
    detail = f"The session ends in {span(left_ns)}. After that Signoff cannot cancel."
    if left_ns < SOON_NS:
        return Finding.warning("key", detail, fix)
    return Finding.ok("key", detail)
