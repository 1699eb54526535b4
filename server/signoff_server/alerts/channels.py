"""Apprise, which is an extra. Its addresses hold secrets, so they are named only by their place."""

import asyncio
import logging
import os
import re
from typing import TYPE_CHECKING, Protocol

from pydantic import SecretStr

from signoff_server.alerts.messages import Message, in_parts
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.journal import sha256
from signoff_shared.network import exempt_loopback, proxy_variables

if TYPE_CHECKING:
    from apprise import NotifyBase

# Apprise passes plain text on as it is to services that read markup in it, such as Discord and Mattermost.
# No escape works on all of them, so a character is swapped for one that looks like it and means nothing.
_MARKUP = re.compile(
    r"""[*~`|<>\[\]{}\\@^]
    | (?<![^\W_])[_/] | [_/](?![^\W_])          # except within a word: my_bot, BTC/USD
    | \.(?=[^\W\d]|\d+\.\d)                     # a host's name or address, which would become a link
    | (?<!\d):(?!\s|$) | :(?!\d\d(?![\w:])|\s|$)  # a link or an emoji's code, and not a time of day
    | \#(?!\d) | \$(?!\d) | &(?=\#?\w+;)
    | [\u3002\uff0e\uff61](?=[A-Za-z])          # other dots that a host's name may have
    """,
    re.VERBOSE,
)
_MOST_BODY_BYTES = 3500  # Apprise counts characters, and ntfy makes an attachment of over 4,096 bytes
_TO_FULL_WIDTH = 0xFEE0
_DOT = "\N{ONE DOT LEADER}"


class Channel(Protocol):
    key: str  # what is owed to it is stored under this
    name: str
    joins_topics: bool  # else each topic is a message of its own

    async def send(self, message: Message) -> None:
        """It raises a `Refusal` that holds no secret."""


def inert(text: str) -> str:
    """The same to read, with nothing that a service takes for markup, a mention, a link or an emoji."""
    return _MARKUP.sub(
        lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH) if "." != found[0] < "\x7f" else _DOT, text
    )


def apprise_channels(urls: list[SecretStr]) -> list["AppriseChannel"]:
    """One for each service, since an entry may hold several addresses."""
    if not urls:
        return []
    try:
        import apprise
    except ImportError:
        cause = "config.toml has alerts.urls, and the alerts extra is not installed."
        raise Refusal(Code.BAD_SETUP, cause, hint="Run `pip install '.[alerts]'` in the checkout.") from None
    logging.getLogger("apprise").disabled = True  # it would log the addresses
    exempt_loopback()
    channels = {}
    for number, url in enumerate(urls, 1):
        name, address = f"address {number} of alerts.urls", url.get_secret_value().strip()
        services = apprise.Apprise(asset=apprise.AppriseAsset(interpret_emojis=False))
        if not services.add(address):
            cause = f"config.toml: {name} is not one that Apprise knows."
            raise Refusal(Code.BAD_SETUP, cause, hint="Write it like ntfys://topic or tgram://token/chat.")
        for place, service in enumerate(services):
            key = sha256(f"{place} {address}")
            channels[key] = AppriseChannel(key, name, service)
    return list(channels.values())


class AppriseChannel:
    joins_topics = True

    def __init__(self, key: str, name: str, service: "NotifyBase") -> None:
        from apprise import OverflowMode

        self.key, self.name, self._service = key, name, service
        service.overflow_mode = OverflowMode.SPLIT  # else a long message is cut, or refused at every try
        service.optional = False  # else a failure is reported as a success

    async def send(self, message: Message) -> None:
        if not await asyncio.to_thread(self._notify, message):
            cause = f"Apprise could not send it{_variables_in_force()}."
            raise Refusal(Code.BAD_SETUP, cause, hint="Try that address with `apprise -vv -b test ADDRESS`.")

    def _notify(self, message: Message) -> bool:
        from apprise import Apprise, NotifyFormat

        link, form, between = message.link, NotifyFormat.TEXT, "\n"
        if self._service.resolve_format(form) is NotifyFormat.MARKDOWN:
            # Inert text needs no escapes, and Apprise's own would break the link and show on some services.
            link, form, between = link and f"[Open]({link})", NotifyFormat.MARKDOWN, "\n\n"
        if self._service.body_max_line_count:  # it drops the lines past that count
            between = " "
        parts = in_parts([*map(inert, message.lines), *filter(None, [link])], _MOST_BODY_BYTES)
        service = Apprise(self._service)
        return all(service.notify(between.join(part), message.title, body_format=form) for part in parts)


def _variables_in_force() -> str:
    """Apprise does not say why it failed, so this names the variables that it follows."""
    bundles = [name for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE") if os.environ.get(name)]
    names = proxy_variables() + bundles
    return f" (with {', '.join(names)} set)" if names else ""
