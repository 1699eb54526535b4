"""The one way to build an HTTP client, and to say why it got no answer."""

import asyncio
import ssl
from typing import Any

import httpx
from socksio import SOCKSError

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.network import BadVariable, certificate_variable, proxy_for, tls_context

# These fail before one byte of the request is written.
NEVER_LEFT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_SOCKS_TIMEOUT_S = 4
_CORRECT_IT = "Correct or unset that variable, and run the command again."


def client_options(url: str) -> dict[str, Any]:
    """The arguments with which an httpx or httpx2 client reaches `url`."""
    try:
        proxy, verify = proxy_for(url), tls_context(url)
        if proxy:
            httpx.URL(proxy.url)
    except BadVariable as error:
        raise Refusal(Code.BAD_SETUP, f"{error}.", hint=_CORRECT_IT) from None
    except httpx.InvalidURL:
        assert proxy
        raise Refusal(
            Code.BAD_SETUP, f"The proxy in {proxy.named_by} is no address.", hint=_CORRECT_IT
        ) from None
    return {"trust_env": False, "proxy": proxy and proxy.url, "verify": verify}


class HttpClient(httpx.AsyncClient):
    def __init__(self, base_url: str, **options: Any) -> None:
        super().__init__(base_url=base_url, **client_options(base_url), **options)

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        """httpx puts no time limit on a SOCKS proxy's handshake, and lets its errors through as they are."""

        async def limit_handshake(event: str, _: object) -> None:
            if event.startswith("socks.setup_socks5_connection."):
                ends_at = asyncio.get_running_loop().time() + _SOCKS_TIMEOUT_S
                if not limit.expired():
                    limit.reschedule(ends_at if event.endswith("started") else None)

        request.extensions["trace"] = limit_handshake
        try:
            async with asyncio.timeout(None) as limit:
                return await super().send(request, **options)
        except (SOCKSError, TimeoutError) as error:
            raise httpx.ProxyError("It does not speak SOCKS5.", request=request) from error


def why_no_answer(url: str, error: BaseException) -> str:
    """A few words for a message, which name the variable if one may be the cause."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        variable = certificate_variable()
        advice = f"{variable} says which to trust" if variable else "SSL_CERT_FILE can name one to trust"
        return f"its certificate was refused: {cause.verify_message.rstrip('.')}; {advice}"
    proxy = proxy_for(url)
    return type(error).__name__ + (f", through the proxy in {proxy.named_by}" if proxy else "")
