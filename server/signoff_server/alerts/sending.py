"""Hand the news to each channel's outbox, and send what is due. No channel waits for another."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from signoff_server.alerts.channels import Channel, apprise_channels
from signoff_server.alerts.memory import recall
from signoff_server.alerts.messages import Message, compose
from signoff_server.alerts.notices import Notice, Topic, notice
from signoff_server.alerts.outbox import Outbox
from signoff_server.alerts.push import TURN_ON, Gone, PushChannel, phone_name, reachable_phones
from signoff_server.alerts.watching import Watcher
from signoff_server.desk.context.desk import Desk
from signoff_server.store.records import PhoneRow, RequestRow
from signoff_server.store.tx import Tx
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.files import write_private
from signoff_shared.orders import State
from signoff_shared.text import counted

log = logging.getLogger(__name__)

LOOK_EVERY_S = 1
_CLOSING_WAIT_S = 5


@dataclass
class _Route:
    channel: Channel
    outbox: Outbox
    delivery: asyncio.Task[None] | None = None


class Alerter:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._memory = recall(desk.home, desk.clock())
        self._watcher = Watcher(desk, self._memory)
        self._unclaimed = self._memory.owed  # by channels that are not open, until the phones have been read
        self._routes: dict[str, _Route] = {}
        self._saved: object = None
        self._saving = asyncio.Lock()
        for channel in apprise_channels(desk.config.alerts.urls):
            self._open(channel)

    async def look(self, *, is_last: bool) -> None:
        now_ns = self._desk.clock()  # first: a message that is due now holds all that came before
        async with self._saving:  # else news could be saved as found, and not yet as owed
            news = await self._watcher.news()
            await or_none(self._follow_phones())  # after the news, which may be that one is revoked
            self._tell(news)
        await or_none(self._follow_requests())
        await self.save()
        for route in self._routes.values():
            if due := route.outbox.take(now_ns, joins_topics=route.channel.joins_topics, is_last=is_last):
                route.delivery = asyncio.create_task(self._deliver(route, due))

    @property
    def deliveries(self) -> list[asyncio.Task[None]]:
        """Those under way."""
        return [each.delivery for each in self._routes.values() if each.delivery and not each.delivery.done()]

    async def save(self, *, with_head: bool = False) -> None:
        """A new head alone is no reason to write, since the entries up to it would tell nothing again."""
        async with self._saving:
            self._memory.owed = self._unclaimed | {
                key: each.outbox.owed for key, each in self._routes.items()
            }
            state = self._memory.model_dump(exclude={"head"}), self._memory.head is None
            if with_head or state != self._saved:
                with suppress(OSError):  # with a full disk, alerts matter more than their repeats
                    content = self._memory.model_dump_json()
                    await asyncio.to_thread(write_private, self._desk.home.alerts_file, content)
                    self._saved = state

    async def try_out(self) -> str:
        """It passes quiet hours, and names each channel that fails."""
        phones, page = await self._follow_phones(), self._desk.config.phone
        unsubscribed = [f" Alerts are off on {phone_name(row)}." for row in phones if not row.push_endpoint]
        channels = [route.channel for route in self._routes.values()]
        if not channels:
            cause = "There is no address in alerts.urls, and no phone has alerts on."
            raise Refusal(Code.BAD_SETUP, cause, hint=TURN_ON if phones else "Run `signoff phone pair`.")
        message = Message("Signoff: test", ["Alerts reach you."], link=f"{page.url}/" if page else None)
        refusals = await asyncio.gather(*(self._send(channel, message) for channel in channels))
        failed = {channel.name: why for channel, why in zip(channels, refusals, strict=True) if why}
        reached = [channel.name for channel, why in zip(channels, refusals, strict=True) if not why]
        if failed:
            causes = [f"The test alert did not reach {name}. {why.cause}" for name, why in failed.items()]
            causes += [f"It was sent to {', '.join(reached)}."] * bool(reached)
            hints = dict.fromkeys(why.hint for why in failed.values() if why.hint)
            raise Refusal(Code.BAD_SETUP, " ".join(causes), hint=" ".join(hints))
        return f"Sent {counted(len(reached), 'test alert')}: to {', '.join(reached)}.{''.join(unsubscribed)}"

    def _open(self, channel: Channel) -> None:
        owed = self._unclaimed.pop(channel.key, [])
        self._routes[channel.key] = _Route(channel, Outbox(self._desk.config.alerts, owed))

    def _tell(self, notices: list[Notice]) -> None:
        for route in self._routes.values():
            route.outbox.add(notices)

    async def _follow_phones(self) -> list[PhoneRow]:
        """A phone that was revoked, or has turned its alerts off, is owed nothing more."""
        desk = self._desk
        phones = (
            await desk.store.read(lambda tx: reachable_phones(tx, desk.config)) if desk.config.phone else []
        )
        for phone in phones:
            # A subscription ends with the key that it was made for, and a backup does not hold that.
            if phone.push_endpoint and not desk.home.push_key_file.exists():
                await self._unsubscribe(phone)
                phone.unsubscribe()
        subscribed = {row.id: row for row in phones if row.push_endpoint}
        for key, route in list(self._routes.items()):
            if isinstance(route.channel, PushChannel):
                if row := subscribed.pop(route.channel.phone.id, None):
                    route.channel.phone = row
                else:
                    del self._routes[key]
                    if route.delivery:
                        route.delivery.cancel()
        for row in subscribed.values():
            self._open(PushChannel(desk, row))
        self._unclaimed = {}
        return phones

    async def _follow_requests(self) -> None:
        owed = [each for route in self._routes.values() for each in route.outbox.owed]
        if ids := {each.request_id or 0 for each in owed if each.expires_at_ns}:

            def read(tx: Tx) -> dict[int, State]:
                """One that a restored store lacks is as good as withdrawn."""
                rows = {request_id: tx.find(RequestRow, request_id) for request_id in ids}
                return {request_id: row.state if row else State.WITHDRAWN for request_id, row in rows.items()}

            states = await self._desk.store.read(read)
            for route in self._routes.values():
                route.outbox.follow_requests(states)

    async def _deliver(self, route: _Route, due: list[list[Notice]]) -> None:
        desk, name = self._desk, route.channel.name
        for notices in due:
            if why := await self._send(route.channel, compose(notices, desk.config, desk.clock())):
                log.warning("an alert could not be sent to %s. %s", name, why.cause)
                if given_up := route.outbox.failed():
                    log.warning("%s for %s will not be tried again", counted(given_up, "old alert"), name)
                break
            route.outbox.sent(notices)
        await self.save()

    async def _send(self, channel: Channel, message: Message) -> Refusal | None:
        phone = channel.phone if isinstance(channel, PushChannel) else None
        try:
            await channel.send(message)
        except Refusal as refusal:
            if phone and isinstance(refusal, Gone):
                await or_none(self._unsubscribe(phone))
            return refusal
        except Exception as error:  # its text may hold the address
            return Refusal(Code.BAD_SETUP, f"Sending it failed ({type(error).__name__}).")
        return None

    async def _unsubscribe(self, phone: PhoneRow) -> None:
        def write(tx: Tx) -> None:
            row = tx.get(PhoneRow, phone.id)
            if row.push_endpoint == phone.push_endpoint:  # it may have subscribed anew meanwhile
                row.unsubscribe()
                words = f"Alerts no longer reach {phone_name(phone)}. {TURN_ON}"
                tx.after_commit(lambda: self._tell([notice(Topic.PHONE, tx.now_ns, words)]))

        await self._desk.store.write(write)


@asynccontextmanager
async def keep_alerting(desk: Desk) -> AsyncIterator[None]:
    if not (desk.config.alerts.urls or desk.config.phone):
        with suppress(OSError):  # else turning alerts on again would tell all that happened in between
            desk.home.alerts_file.unlink()
        yield
        return
    alerter = Alerter(desk)
    desk.try_alerts = alerter.try_out

    async def look(*, is_last: bool) -> None:
        try:
            await alerter.look(is_last=is_last)
        except Exception:
            log.exception("alerts failed")

    async def watch() -> None:
        while not desk.stopping.is_set():
            await look(is_last=False)
            await asyncio.wait([stopping], timeout=LOOK_EVERY_S)
        await look(is_last=True)  # a halt is often followed by a shutdown
        await asyncio.gather(*alerter.deliveries, return_exceptions=True)
        await look(is_last=True)  # for a channel that was busy just then
        await asyncio.gather(*alerter.deliveries, return_exceptions=True)

    stopping, watching = asyncio.create_task(desk.stopping.wait()), asyncio.create_task(watch())
    try:
        yield
    finally:
        desk.stopping.set()
        await asyncio.wait([watching], timeout=_CLOSING_WAIT_S)
        for task in (watching, *alerter.deliveries):
            task.cancel()
        await alerter.save(with_head=True)
