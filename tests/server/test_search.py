"""The journal's index changes how fast a search is, and never what it finds."""

from itertools import product

from signoff_server.desk.runtime.tasks import index_journal
from signoff_server.store import journal_index
from signoff_shared.api.actions import Reject
from tests.support.rig import EVENT, PERP

WORDS = (
    "ÉTÉ",
    "été",
    "0%_",
    "1_0",
    "EJECT",
    "scout rejected",
    "fed-cu eject",
    "#2 asks",
    "operator:",
    "nowhere",
)
PAGES = ({}, {"limit": 2}, {"limit": 2, "oldest_first": True}, {"after": 7, "before": 13})


async def test_a_search_finds_the_same_with_and_without_the_index(rig, monkeypatch):
    async def search_all():
        return [await rig.operator.journal(search=words, **page) for words, page in product(WORDS, PAGES)]

    rig.stop_task("search index")
    scout = await rig.add_agent()
    for symbol, price, reason in [(EVENT, "0.60", "L'ÉTÉ 100%_"), (PERP, "41.20", "No")] * 3:
        request = await scout.place(1, price, symbol=symbol)
        await rig.operator.act(Reject(pending_id=request.pending_id, reason=reason))
    unindexed = await search_all()
    assert [len(page.entries) for page in unindexed[:: len(PAGES)]][2:7] == [3, 0, 6, 6, 3]

    monkeypatch.setattr(journal_index, "BLOCK_ENTRIES", 2)
    for _ in range(4):  # some of it, and then all
        assert await index_journal(rig.desk)
    assert await search_all() == unindexed
    while await index_journal(rig.desk):
        pass
    assert await search_all() == unindexed
    [(after, last)] = await rig.desk.store.read(lambda tx: journal_index.spans_with(tx, ["nowhere"]))
    assert last - after < 2
