"""What `signoff doctor` says of alerts. It sends none."""

from contextlib import closing, suppress

from signoff_server.alerts.channels import apprise_channels
from signoff_server.alerts.push import TURN_ON, phone_name, reachable_phones, subscription_of
from signoff_server.config import Config
from signoff_server.desk.context.push import vapid_key
from signoff_server.desk.runtime.writer_lock import database_of
from signoff_server.store.database import Store
from signoff_server.store.records import PhoneRow
from signoff_server.store.schema import REVISION, revision_of
from signoff_shared.clock import Clock, zone_name
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.home import Home
from signoff_shared.text import counted


def check_alerts(home: Home, config: Config, clock: Clock) -> list[Finding]:
    if not (config.alerts.urls or config.phone):
        return []
    return [_settings(config, clock()), *(_push(home, phone) for phone in _phones(home, config, clock))]


def _settings(config: Config, now_ns: int) -> Finding:
    settings = config.alerts
    try:
        apprise_channels(settings.urls)
    except Refusal as refusal:
        return Finding.failed("alerts", refusal.cause, refusal.hint)
    facts = [
        counted(len(settings.urls), "Apprise URL"),
        *(f"{name} {'are' if is_sent else 'are not'} sent" for name, is_sent in _privacy(config)),
        *[f"muted: {', '.join(sorted(settings.mute))}"] * bool(settings.mute),
        *[f"quiet from {settings.quiet_hours} {zone_name(now_ns)}"] * bool(settings.quiet_hours),
        *[f"a summary at {settings.summary_at:%H:%M} {zone_name(now_ns)}"] * ("summary" not in settings.mute),
    ]
    return Finding.ok("alerts", f"{'; '.join(facts)}. `signoff alerts test` sends one.")


def _privacy(config: Config) -> list[tuple[str, bool]]:
    return [("amounts", config.alerts.amounts), ("markets' names", config.alerts.markets)]


def _phones(home: Home, config: Config, clock: Clock) -> list[PhoneRow]:
    """A store that cannot be read has a finding of its own."""
    with suppress(Refusal), database_of(home, config) as database:
        if config.phone and revision_of(database) == REVISION:
            with closing(Store(database, clock)) as store:
                return store.read_now(lambda tx: reachable_phones(tx, config))
    return []


def _push(home: Home, phone: PhoneRow) -> Finding:
    name = phone_name(phone)
    if not phone.push_endpoint:
        return Finding.warning("push", f"Alerts are off on {name}.", TURN_ON)
    try:
        vapid_key(home)
        return Finding.ok("push", f"Alerts go to {name}, through {subscription_of(phone).origin}.")
    except Refusal as refusal:
        return Finding.failed("push", f"No alert can reach {name}. {refusal.cause}", refusal.hint)
