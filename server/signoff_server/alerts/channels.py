"""Apprise, which is an extra. Its addresses hold secrets, so they are named only by their place."""

import asyncio
import logging
import os

from pydantic import SecretStr

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.network import exempt_loopback, proxy_variables


def variables_in_force() -> str:
    """For a message about a failed alert, since Apprise does not say why: those that it follows."""
    bundles = [name for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE") if os.environ.get(name)]
    names = proxy_variables() + bundles
    return f" (with {', '.join(names)} set)" if names else ""


class Channel:
    def __init__(self, url: SecretStr, number: int) -> None:
        try:
            import apprise
        except ImportError:
            cause = "config.toml has [alerts], and the alerts extra is not installed."
            raise Refusal(
                Code.BAD_SETUP, cause, hint="Run `pip install '.[alerts]'` in the checkout."
            ) from None
        logging.getLogger("apprise").disabled = True  # it would log the addresses
        exempt_loopback()
        self.name = f"address {number} of alerts.urls"
        self._apprise = apprise.Apprise()
        if not self._apprise.add(url.get_secret_value().strip()):
            cause = f"config.toml: {self.name} is not one that Apprise knows."
            raise Refusal(Code.BAD_SETUP, cause, hint="Write it like ntfys://topic or tgram://token/chat.")

    async def send(self, title: str, body: str) -> bool:
        return bool(await asyncio.to_thread(self._apprise.notify, body, title, body_format="text"))
