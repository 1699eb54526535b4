"""A real server process under real faults, with a Kalshi stand-in that outlives it."""

import asyncio
import json
import os
import resource
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress
from decimal import Decimal
from itertools import count, cycle
from random import Random

import httpx
import pytest

from signoff_console.client import OperatorClient
from signoff_server.entry import verify_store
from signoff_shared.api.actions import Approve, Halt, Resume, Settle
from signoff_shared.api.drafts import CloseDraft, FlattenDraft, ProtectDraft
from signoff_shared.errors import Refusal
from tests.e2e.processes import Server, until
from tests.support.bare_agent import BareAgent
from tests.support.faults import unread_stream
from tests.support.rig import eventually, yes_to
from tests.venues.kalshi.listings import FED
from tests.venues.kalshi.stand_in import StandIn
from tests.venues.support import Loopback

KILLS = int(os.environ.get("SIGNOFF_TEST_KILLS", 2))
KILLS_OF_EXITS = max(KILLS // 5, 1)  # each takes longer, since a stop waits out the read lag after a start
ROOMY = dict.fromkeys(("max_order_usd", "max_daily_usd", "max_open_orders", "max_writes_per_minute"), 10**6)


@pytest.fixture
def kalshi():
    return StandIn(time.time_ns, cash_usd=10**7)


@pytest.fixture
async def server(kalshi, tmp_path):
    async with Loopback(kalshi) as venue:
        server = Server(tmp_path / "home", kalshi.config(venue.url, tmp_path))
        try:
            await server.start()
            yield server
        finally:
            server.kill()


async def connect(server, name, **policy):
    agent = BareAgent(server.url, await server.add_agent(name, **ROOMY | policy))
    [market] = (await agent.call("list_markets", query=FED))["markets"]
    agent.order = {
        "instrument_id": market["instrument_id"],
        "side": "yes",
        "action": "buy",
        "price_pips": 100,
    }
    return agent


async def place(agent, count=1, **more):
    token = (await agent.attempt("stage_order", **agent.order, count=count)).get("confirm_token", "none")
    return await agent.attempt("place_order", **agent.order, count=count, confirm_token=token, **more)


async def test_sigkills_under_load_lose_and_double_nothing(server, kalshi):
    """Each order has a count of its own, by which the venue's record tells it."""
    counts, told, approved, random = count(1), {}, set(), Random(0)
    agents = [await connect(server, f"auto{n}", approval="auto") for n in range(3)]
    agents.append(await connect(server, "asks"))

    async def trade(agent):
        agent.order["tif"] = "ioc"
        for number in counts:
            answer = {}
            while "pending_id" not in answer:  # as a careless agent would: stage again, under the same id
                with suppress(httpx.TransportError):
                    answer = await place(agent, number, client_order_id=str(number))
                await asyncio.sleep(0 if "pending_id" in answer else 0.05)
            told[number] = answer

    async def approve_all(operator):
        while True:
            with suppress(Refusal):
                for request in (await operator.overview()).waiting:
                    ticket = await operator.ticket(request.pending_id)
                    await operator.act(Approve.of(ticket, [each.name for each in ticket.warnings]), key)
                    approved.add(request.pending_id)
            await asyncio.sleep(0.05)

    key = server.identity.key.unseal()
    async with OperatorClient(server.url, server.identity.token) as operator:
        load = [*map(asyncio.create_task, map(trade, agents)), asyncio.create_task(approve_all(operator))]
        for _ in range(KILLS):
            sent = len(kalshi.received())
            await until(lambda sent=sent: len(kalshi.received()) > sent)
            await asyncio.sleep(random.uniform(0, 0.3))
            server.kill()
            await server.start()
        for task in load:
            assert task.cancel(), task.result()

        async def has_found_all():
            in_flight = (await operator.overview()).in_flight
            return not any(request.legs[0].terms.count in received() for request in in_flight)

        def received():
            return Counter(Decimal(call.body["count"]) for call in kalshi.received())

        await eventually(has_found_all, 60)
        at_venue, states = received(), Counter()
        assert set(at_venue.values()) == {1}
        for number, answer in told.items():
            request = (await operator.story(answer["pending_id"])).request
            assert request.legs[0].terms.count == number
            assert request.state == answer["state"] or answer["state"] in ("pending", "unknown")
            assert request.decided_by == "operator:ada" or request.pending_id not in approved
            assert request.state in ("pending", "approved", "sending") or (
                (request.state == "accepted") == (number in at_venue)
            )
            states[request.state.value] += 1
        cut_sends = (await operator.journal_counts(0)).get("request.unknown", 0)
    verdict = verify_store(server.home, None)
    assert verdict.ok
    print(f"\n{KILLS} kills, {cut_sends} of them in a send; {len(at_venue)} orders at the venue")
    print(f"acknowledged: {dict(states)}")


async def test_sigkills_never_let_a_close_oversell_or_a_stop_fire_twice(server, kalshi):
    """An agent buys, and an operator gets out: by two closes at once, by a stop, by a flatten, and again."""
    agent, key, random = (
        await connect(server, "auto", approval="auto"),
        server.identity.key.unseal(),
        Random(0),
    )
    agent.order |= {"price_pips": 6500, "tif": "ioc"}
    listing, match, sales = kalshi.exchange.listings[FED], kalshi.exchange.place, []

    def held():
        return kalshi.exchange.position(FED)

    def note_sale(body):
        if body["side"] == "ask":
            sales.append((body["client_order_id"], Decimal(body["count"]), held()))
        return match(body)

    async def close_twice():
        tickets = [await operator.draft(CloseDraft(market=FED)) for _ in range(2)]
        await asyncio.gather(*(operator.act(yes_to(each), key) for each in tickets), return_exceptions=True)

    async def stop_out():
        await operator.act((await operator.plan(ProtectDraft(market=FED, stop_price="0.50"))).action, key)
        listing.bid, listing.ask = "0.48", "0.50"
        while held() and not await settle_unknowns() and any(x.state != "failed" for x in await stops()):  # noqa: ASYNC110
            await asyncio.sleep(0.1)

    async def stops():
        return [stop for each in (await operator.overview()).positions for stop in each.stops]

    async def flatten():
        return await operator.act((await operator.plan(FlattenDraft())).action, key)

    async def settle_unknowns():
        """As an operator would, who looks at the venue. Returns whether any was lost."""
        at_venue = {call.body["client_order_id"] for call in kalshi.received()}
        unknown = {
            each.pending_id for each in (await operator.overview()).in_flight if each.state == "unknown"
        }
        lost = [
            x
            for x in await entries("request.sending")
            if x.request_id in unknown and x.data["identity"] not in at_venue
        ]
        for entry in lost:
            await operator.act(Settle(pending_id=entry.request_id, placed=False, reason="Not there"), key)
        return bool(lost)

    async def entries(kind):
        return (await operator.journal(kinds=[kind], limit=1000)).entries

    async def get_out():
        for way_out in cycle((close_twice, stop_out, flatten)):
            with suppress(Refusal, httpx.TransportError):
                listing.bid, listing.ask = "0.61", "0.63"
                await settle_unknowns()
                if (await operator.overview()).state != "trading":
                    await operator.act(Resume(), key)
                await asyncio.sleep(1)  # Signoff keeps a book that long
                await place(agent, 20)
                await way_out()
            await asyncio.sleep(0.1)

    kalshi.exchange.place = note_sale
    async with OperatorClient(server.url, server.identity.token) as operator:
        load = asyncio.create_task(get_out())
        for _ in range(KILLS_OF_EXITS):
            sold = len(sales) + random.randrange(2)
            await until(lambda sold=sold: len(sales) > sold or load.done())
            await asyncio.sleep(random.choice((0, 0, random.uniform(0, 2))))
            server.kill()
            await server.start()
        assert load.cancel(), load.result()
        listing.bid, listing.ask = "0.61", "0.63"

        async def is_flat():
            await settle_unknowns()
            return not (await flatten()).positions_left

        await eventually(is_flat, 60)
        assert held() == 0
        assert all(count <= was_held for _, count, was_held in sales), sales
        sent = {entry.data["identity"]: entry.request_id for entry in await entries("request.sending")}
        decisions = {entry.request_id: entry for entry in await entries("request.approved")}
        passed_by = [decisions[sent.pop(identity)] for identity, _, _ in sales]  # so none came twice
        fired = Counter(each.data["signed_seq"] for each in passed_by if each.actor == "rule:stop")
        assert set(fired.values()) <= {1}
        cut_sends = len(await entries("request.unknown"))
    assert verify_store(server.home, None).ok
    print(f"\n{KILLS_OF_EXITS} kills, {cut_sends} of them in a send")
    print(f"sales, by who passed them: {dict(Counter(each.actor for each in passed_by))}")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it limits another process, as only Linux can")
async def test_a_disk_that_takes_no_more_and_a_locked_store(server, kalshi):
    agent, unlimited = await connect(server, "auto", approval="auto"), resource.RLIM_INFINITY
    await place(agent)

    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (0, unlimited))
    assert (await place(agent, 2))["code"] == "store_unavailable"
    assert "a restart comes up halted" in (await server.act(Halt())).unresolved[0]
    assert not kalshi.exchange.resting
    server.kill()
    await server.start()
    assert (await place(agent, 3))["code"] == "trading_halted"

    await server.act(Resume())
    with closing(sqlite3.connect(server.home.store_file)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        assert (await place(agent, 4))["code"] == "store_unavailable"
    assert (await place(agent, 5))["status"] == "accepted_rested"
    assert [Decimal(call.body["count"]) for call in kalshi.received()] == [1, 5]
    assert verify_store(server.home, None).ok


async def test_a_stalled_console_holds_nothing_up_and_a_sleep_fires_the_dead_man(server, kalshi):
    agent = await connect(server, "auto", approval="auto", max_order_usd=1)
    asks = await connect(server, "asks", max_waiting=110)
    with unread_stream(server.url, server.identity.token):
        for _ in range(110):  # over 4 MB of journal, which is more than the sockets between them hold
            assert "pending_id" in await place(asks, rationale="😀" * 10_000)
        assert (await place(agent))["status"] == "accepted_rested"

        await agent.call("set_deadman", ttl_ms=1000)
        os.kill(server.pid, signal.SIGSTOP)
        await asyncio.sleep(1)
        os.kill(server.pid, signal.SIGCONT)
        assert (await agent.call("set_deadman", ttl_ms=0))["fired_count"] == 1
        await until(lambda: not kalshi.exchange.resting)

    refusal = await place(agent, 1000)
    [line] = await until(lambda: [x for x in server.log.splitlines() if refusal["correlation_id"] in x])
    assert (
        json.loads(line).items() >= {"agent": "auto", "call": "place_order", "code": refusal["code"]}.items()
    )
