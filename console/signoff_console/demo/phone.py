"""The demo's pairing. Nothing is at stake, so it confirms by itself whichever browser opens its link."""

import asyncio
from collections.abc import Callable

from signoff_console.client import OperatorClient
from signoff_console.identity import Identity
from signoff_shared.api.actions import PairPhone
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_refusal

_LOOKS_EVERY_S = 0.5


async def pair(url: str, identity: Identity, show_link: Callable[[str], None]) -> str:
    """Shows a new link whenever one expires, and returns what the server says of the pairing."""
    key = identity.key.unseal() if identity.key else None
    async with OperatorClient(url, identity.token) as operator:
        while True:
            link = await operator.pairing_link()
            show_link(link.url)
            secret = link.url.partition("#")[2]
            while isinstance(offer := await or_refusal(operator.offered_passkey(secret)), Refusal):
                if offer.code is not Code.NOT_PENDING:
                    break
                await asyncio.sleep(_LOOKS_EVERY_S)
            else:
                return (await operator.act(PairPhone(name=offer.name, passkey=offer.passkey), key)).message
