"""What `signoff doctor` asks of Alpaca. It only reads, and only from the account's own two hosts."""

from signoff_server.venues.alpaca import replies
from signoff_server.venues.alpaca.api import Api
from signoff_server.venues.alpaca.catalogue import FEED_NAMES
from signoff_server.venues.alpaca.portfolio import blocks
from signoff_server.venues.alpaca.prices import Prices
from signoff_server.venues.alpaca.settings import AlpacaSettings, Feed
from signoff_server.venues.remote.checkup import clock_skew, tried
from signoff_shared.clock import SECOND_NS, Clock, ns_of
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.money import plain, usd

_TRY_AGAIN = "Check this machine's network, and base_url and data_url if they are set. Then try again."


async def checkup(api: Api, prices: Prices, settings: AlpacaSettings, clock: Clock) -> list[Finding]:
    check = "venue"
    try:
        response = await api.trading.fetch("/v2/account")
        check = "key" if api.trading.denies_key(response) else check
        account = api.trading.parse(replies.Account, response)
    except Refusal as refusal:
        return [Finding.failed(check, refusal.cause, refusal.hint if check == "key" else _TRY_AGAIN)]
    kind = "live" if settings.environment == "live" else "paper"
    return [
        Finding.ok("key", f"Alpaca accepts the key, for a {kind} account."),
        _account(account),
        _balance(account),
        _crypto(account),
        await tried("margin", _margin(api, account, settings), _TRY_AGAIN),
        await tried("clock", _clock(api, clock), _TRY_AGAIN),
        await _feed(prices, settings.feed),
    ]


def _account(account: replies.Account) -> Finding:
    if troubles := blocks(account):
        return Finding.failed("account", " ".join(troubles), "See the account's page on Alpaca's dashboard.")
    return Finding.ok("account", "It is active, and may trade.")


def _balance(account: replies.Account) -> Finding:
    if account.currency not in (None, "", "USD"):
        return Finding.failed("balance", "The account's cash is not in dollars.", "Use an account in USD.")
    if account.cash > 0:
        return Finding.ok("balance", f"{usd(account.cash)} of cash.")
    detail = f"Cash is {usd(account.cash)}, and Signoff never borrows, so it can only sell."
    return Finding.warning("balance", detail, "Add cash at Alpaca.")


def _crypto(account: replies.Account) -> Finding:
    if account.crypto_status in ("ACTIVE", "PAPER_ONLY"):
        return Finding.ok("crypto", "The account may trade crypto.")
    detail = "Crypto is not active on the account, so Alpaca will refuse orders in coins."
    return Finding.warning("crypto", detail, "To trade coins, turn crypto on at Alpaca. Stocks need nothing.")


async def _margin(api: Api, account: replies.Account, settings: AlpacaSettings) -> Finding:
    chosen = await api.trading.read(replies.Configuration, "/v2/account/configurations")
    allowed = []
    if account.multiplier and account.multiplier > 1:
        allowed.append(f"buy on {plain(account.multiplier)}x margin")
    if account.shorting_enabled and not chosen.no_shorting:
        allowed.append("sell short")
    if not allowed:
        return Finding.ok("margin", "Alpaca itself allows the account no margin and no short sale.")
    detail = f"Alpaca lets the account {' and '.join(allowed)}, which Signoff never does."
    if settings.environment == "demo":  # every paper account starts so
        return Finding.ok("margin", detail)
    fix = "For a second guard, set the margin multiplier to 1 and turn shorting off in Alpaca's settings."
    return Finding.warning("margin", detail, fix)


async def _clock(api: Api, clock: Clock) -> Finding:
    now = await api.trading.read(replies.MarketClock, "/v2/clock")
    ahead_s = round((clock() - ns_of(now.timestamp)) / SECOND_NS)
    return clock_skew("Alpaca", ahead_s, "Turn on this machine's automatic time (NTP).")


async def _feed(prices: Prices, feed: Feed) -> Finding:
    try:
        await prices.stock_books(["AAPL"])
    except Refusal as refusal:
        return Finding.failed("prices", refusal.cause, refusal.hint or _TRY_AGAIN)
    return Finding.ok("prices", f"Stock quotes come from {FEED_NAMES[feed]}.")
