"""What `signoff doctor` asks about a live account. It only reads."""

import asyncio

import httpx

from signoff_server.venues.polymarket.holdings import Holdings
from signoff_server.venues.polymarket.hosts import Host, Hosts
from signoff_server.venues.polymarket.public import CHECK_NETWORK
from signoff_server.venues.polymarket.rows import ClosedOnly, Region
from signoff_server.venues.polymarket.session import Session
from signoff_server.venues.polymarket.signing import NEG_RISK, PROTOCOL_V2, STANDARD, Signer, wallets_of
from signoff_server.venues.remote.checkup import tried
from signoff_server.venues.remote.throttle import Throttle
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.money import MICRO, usd
from signoff_shared.text import clip, counted

_CHECK_KEY = "Check the network and the clock, and that the key is the one of your Polymarket account."


async def check_account(hosts: Hosts, session: Session, holdings: Holdings) -> list[Finding]:
    key, region, positions = await asyncio.gather(
        tried("key", _key(session), _CHECK_KEY),
        tried("region", _region(hosts.site_url), CHECK_NETWORK),
        tried("positions", _positions(holdings), CHECK_NETWORK),
    )
    balance = [await tried("balance", _balance(session), CHECK_NETWORK)] if key.verdict == "ok" else []
    return [key, _wallet(session.signer), *balance, positions, region]


async def _key(session: Session) -> Finding:
    if not await session.log_in(may_create=False):
        return Finding.warning(
            "key",
            f"{session.signer.address} has no API credentials yet, so its balance cannot be read.",
            "Start Signoff, which creates them, and run this again.",
        )
    return Finding.ok("key", f"Polymarket knows it as {session.signer.address}.")


def _wallet(signer: Signer) -> Finding:
    kind = wallets_of(signer.address).get(signer.wallet.lower())
    if kind == signer.wallet_type:
        return Finding.ok("wallet", f"The key owns {signer.wallet}.")
    if kind:
        detail = f"{signer.wallet} is the key's {kind} wallet, so every order would be refused."
        return Finding.failed("wallet", detail, f'Set wallet_type = "{kind}".')
    return Finding.failed(
        "wallet",
        f"{signer.wallet} is not a wallet that this key owns, of any type that Signoff knows.",
        "Set wallet to the address that your Polymarket profile shows, and use that account's own key.",
    )


async def _balance(session: Session) -> Finding:
    collateral = await session.collateral()
    detail, fix = f"{usd(collateral.balance * MICRO)}.", None
    ban_status = await session.read("/auth/ban-status/closed-only")
    if (
        ban_status.status_code != httpx.codes.NOT_FOUND
        and session.clob.parse(ClosedOnly, ban_status).closed_only
    ):
        detail += " Polymarket lets this account only close positions."
        fix = "Ask Polymarket's support why."
    elif not collateral.balance:
        fix = "Deposit at polymarket.com. If the money is there already, check wallet_type."
    elif not all(
        (collateral.allowances or {}).get(each.address.lower()) for each in (STANDARD, NEG_RISK, PROTOCOL_V2)
    ):
        detail += (
            " Not all three of Polymarket's exchange contracts may spend it, so some buys may be refused."
        )
        fix = "Enable trading at polymarket.com. Signoff never grants an allowance."
    return Finding(check="balance", verdict="warning" if fix else "ok", detail=detail, fix=fix)


async def _positions(holdings: Holdings) -> Finding:
    held, won_usd = await holdings.positions(), await holdings.unredeemed_usd()
    won = f", and {usd(won_usd)} to redeem at polymarket.com" if won_usd else ""
    return Finding.ok("positions", f"{counted(len(held), 'position')}{won}.")


async def _region(site_url: str) -> Finding:
    site = Host("Polymarket's site", site_url, Throttle(1, 3))
    try:
        region = await site.get(Region, "/api/geoblock")
    except Refusal as refusal:
        fix = "Open polymarket.com from this machine, to see whether it may trade."
        return Finding.warning("region", f"Not known. {refusal.cause}", fix)
    finally:
        await site.wire.close()
    where = clip(region.country, 20)
    if not region.blocked:
        return Finding.ok("region", f"Polymarket takes orders from {where}.")
    return Finding.failed(
        "region",
        f"Polymarket blocks new orders from here ({where}).",
        'Use environment = "paper" here. Polymarket US is another API, which Signoff does not speak.',
    )
