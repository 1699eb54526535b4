"""Which proxy and which certificates a call uses, according to the environment.

The HTTP libraries fail on variables that a call does not even need, so they are told to read none. The stdio
bridge imports this module, so it stays light.
"""

import os
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

WAIT_HEADER = "Signoff-Wait"  # the seconds for which an MCP client lets a call wait

_PROXY_SCHEMES = {
    "http": "http",
    "https": "https",
    "socks": "socks5",
    "socks5": "socks5",
    "socks5h": "socks5h",
}
_LOOPBACK = "localhost,127.0.0.0/8,::1"
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


class BadVariable(ValueError):
    """An environment variable that a call needs cannot be used. The message names it."""


@dataclass(frozen=True)
class Proxy:
    url: str = field(repr=False)  # it may hold a password
    named_by: str


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def proxy_for(url: str) -> Proxy | None:
    """None for loopback, for what NO_PROXY lists, and without TLS, where a proxy could read the call."""
    target = urlsplit(url)
    host = target.hostname or ""
    if target.scheme != "https" or is_loopback(host):
        return None
    from urllib.request import getproxies

    proxies = {kind: value.strip() for kind, value in getproxies().items()}
    kind = next((kind for kind in ("https", "all") if proxies.get(kind)), None)
    exempt = proxies.get("no", "").lower().replace(",", " ").split()
    if kind is None or any(_covers(entry, host, target.port or 443) for entry in exempt):
        return None
    spellings = (f"{kind}_proxy", f"{kind.upper()}_PROXY")
    named_by = next((name for name in spellings if os.environ.get(name)), "the system's settings")
    with suppress(ValueError, KeyError):
        proxy = urlsplit(proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}")
        if (proxy.hostname or "").encode("idna") and proxy.port != 0:
            return Proxy(f"{_PROXY_SCHEMES[proxy.scheme]}://{proxy.netloc}", named_by)
    raise BadVariable(
        f"{host} is to be reached through the proxy in {named_by}, which is not written like "
        "http://host:port or socks5://host:port"
    )


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether one entry of NO_PROXY exempts a host. One that cannot be understood exempts none."""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    with suppress(ValueError):
        parts = urlsplit(entry if "://" in entry else f"//{entry}")
        domain = (parts.hostname or "").lstrip("*.")
        return entry == "*" or (parts.port in (None, port) and f".{host}".endswith(f".{domain}"))
    return False


def exempt_loopback() -> None:
    """For a library that reads the proxy variables itself: add loopback to NO_PROXY."""
    if proxy_variables():
        listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
        if listed != "*" and not listed.endswith(_LOOPBACK):
            os.environ["no_proxy"] = f"{listed},{_LOOPBACK}".lstrip(",")


def proxy_variables() -> list[str]:
    names = ("http_proxy", "https_proxy", "all_proxy")
    return sorted(name for name, value in os.environ.items() if value and name.lower() in names)


def certificate_variable() -> str | None:
    """The variable that replaces the usual certificate authorities, if one is set."""
    return next((name for name in _CERTIFICATE_VARIABLES if os.environ.get(name)), None)


def tls_context(url: str) -> ssl.SSLContext:
    """Loading certificates is slow, so it is done once, and only for an address that has TLS."""
    if urlsplit(url).scheme != "https":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    variable = certificate_variable()
    return _trusting(variable, os.environ[variable] if variable else "")


@cache
def _trusting(variable: str | None, path: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if variable is None:
        import certifi

        context.load_default_certs()
        context.load_verify_locations(certifi.where())
        return context
    try:
        kind = "cafile" if variable == "SSL_CERT_FILE" else "capath"
        context.load_verify_locations(**{kind: os.path.expanduser(path)})  # noqa: PTH111
    except OSError as error:
        why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise BadVariable(f"{variable} names {path}, which cannot be used: {why}") from None
    return context
