"""What `signoff doctor` checks of [phone]: that its address leads to this page, and to nothing else."""

from urllib.parse import urlsplit

import httpx

from signoff_server.config import Phone
from signoff_shared.api.phones import PAGE_HEADER
from signoff_shared.codes import Code
from signoff_shared.finding import Finding
from signoff_shared.http import HttpClient, why_no_answer

_WAITS_S = 5
_UNTRIED = Finding.warning(
    "real phones",
    "The page is tested in Chromium, and has not been tried on a real phone or through Tailscale.",
    "Approve and halt once on a paper account before you rely on it (docs/phone.md).",
)


async def check_phone(settings: Phone) -> list[Finding]:
    local = f"http://127.0.0.1:{settings.port}"
    own = await _look(local)
    if isinstance(own, str):
        fix = "Start the server, or restart it if [phone] is new. Then run this again."
        return [
            Finding.warning("listener", f"Nothing answers at {local}, so phone.url is not checked.", fix),
            _UNTRIED,
        ]
    if PAGE_HEADER not in own.headers:
        return [
            Finding.failed(
                "listener", f"Something else listens at {local}.", "Set phone.port to a free port."
            )
        ]
    listens = Finding.ok("listener", f"The page listens at {local}.")
    return [listens, _address(settings, own, await _look(settings.url)), _UNTRIED]


def _address(settings: Phone, own: httpx.Response, seen: httpx.Response | str) -> Finding:
    is_trial = urlsplit(settings.url).scheme == "http"
    point = f"Point it at 127.0.0.1:{settings.port}, as `tailscale serve --bg {settings.port}` does."
    fix = f"Set phone.url to http://localhost:{settings.port}." if is_trial else point
    if isinstance(seen, str):
        return Finding.failed("address", f"{settings.url} does not answer this machine ({seen}).", fix)
    if seen.headers.get(PAGE_HEADER) == own.headers[PAGE_HEADER]:
        if seen.status_code == Code.FORBIDDEN_HOST.status:
            fix = "Restart the server if phone.url is new. Use no Funnel, and let the proxy keep the Host."
            return Finding.failed("address", f"The page refuses what comes through {settings.url}.", fix)
        only_here = " Only a browser on this machine can open it." * is_trial
        return Finding.ok("address", f"{settings.url} leads to the page.{only_here}")
    if PAGE_HEADER not in seen.headers and ('"server_id"' in seen.text or Code.FORBIDDEN_HOST in seen.text):
        return Finding.failed(
            "address", f"{settings.url} leads to the agents' port, which must stay private.", fix
        )
    return Finding.failed(
        "address", f"{settings.url} leads to something else (HTTP {seen.status_code}).", fix
    )


async def _look(url: str) -> httpx.Response | str:
    """At a path that the agents' port answers too, so that the two can be told apart."""
    try:
        async with HttpClient(url, timeout=_WAITS_S) as http:
            return await http.get("/healthz")
    except httpx.HTTPError as error:
        return why_no_answer(url, error)
