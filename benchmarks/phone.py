"""From a request being parked to its being drawn on the phone's page, in Chromium over loopback."""

import asyncio
import random

from benchmarks.measuring import MOVING_PAPER, ROOMY, an_order, percentile, report, serving, stage_and_place
from signoff_console.client import OperatorClient
from signoff_shared.api.actions import Reject
from tests.browser.driver import chromium, handset
from tests.support.phone import with_phone

ROUNDS, WAITING = 200, 5
# The first frame that holds each card has been painted by the time that the task after it runs.
WATCH = """() => {
    window.drawn = {};
    new MutationObserver(() => document.querySelectorAll("a.card").forEach(({ id }) => {
        if (id in drawn) return;
        drawn[id] = null;
        requestAnimationFrame(() => setTimeout(() => (drawn[id] = Date.now())));
    })).observe(document.body, { childList: true, subtree: true });
}"""


async def run():
    async with serving(with_phone(MOVING_PAPER)) as server, chromium() as browser, handset(browser) as phone:
        token = await server.add_agent("scout", **ROOMY)
        async with (
            server.over_http(token) as agent,
            OperatorClient(server.url, server.identity.token) as desk,
        ):
            await phone.pair(desk, server.identity.key.unseal())
            await phone.page.evaluate(WATCH)
            order, waiting, times_ms = await an_order(agent), [], []
            for _ in range(ROUNDS):
                await asyncio.sleep(random.uniform(0, 0.3))  # at times while the last change is being drawn
                waiting.append(pending_id := (await stage_and_place(agent, order))["pending_id"])
                card = f"request-{pending_id}"
                drawn = await phone.page.wait_for_function("id => drawn[id]", arg=card, polling=100)
                parked_ns = (await desk.story(pending_id)).request.created_at_ns
                times_ms.append(await drawn.json_value() - parked_ns / 10**6)
                if len(waiting) > WAITING:
                    await desk.act(Reject(pending_id=waiting.pop(0)))
    detail = f"p50 {percentile(times_ms, 50):.0f} ms, n={ROUNDS}, {WAITING} waiting"
    report("Parked to drawn on the phone, p99 ms", percentile(times_ms, 99), "≤ 500", detail)
