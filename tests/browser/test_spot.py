"""Stocks and coins on the phone's page, at its narrowest."""

import re
from decimal import Decimal as D

import pytest

from tests.support.spot import assert_speaks_of_spot
from tests.tui.scenes import trade_stocks
from tests.venues.paper.trader import STOCK

pytestmark = pytest.mark.asyncio(loop_scope="session")

# Each figure that is broken over two lines, or reaches past the screen.
_BROKEN_FIGURES = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  while (walker.nextNode()) {
    for (const found of walker.currentNode.data.matchAll(/\\d[\\d,.]*\\d/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, found.index);
      range.setEnd(walker.currentNode, found.index + found[0].length);
      const boxes = [...range.getClientRects()];
      if (boxes.length > 1 || boxes.some((box) => box.right > 320)) broken.push(found[0]);
    }
  }
  return broken;
}"""


async def test_half_of_a_fraction_is_approved_and_closed_with_every_figure_whole(rig, phone):
    async def look(*texts):
        await phone.sees(*texts)
        assert_speaks_of_spot(await phone.text())
        assert await phone.page.evaluate(_BROKEN_FIGURES) == []

    await phone.page.set_viewport_size({"width": 320, "height": 568})
    await trade_stocks(rig)
    _, coin = (await rig.operator.overview()).waiting
    await look("BUY 0.000203515 MOCK at $73,540.26", "WIDGET · Make-Believe")
    await phone.open(coin)
    await look("would fill at $73,530.26")
    for button in ("Change", "½", "Show the ticket"):
        await phone.tap(button)
    await phone.sees("BUY 0.000101757 MOCK")
    await phone.tap("Approve")
    await look("Approve with passkey")
    await phone.tap("Approve with passkey")
    await look("Approved by ana")
    await rig.tick()
    for button in ("Back", "History"):
        await phone.tap(button)
    await look("0.000101757")
    await phone.tap("Positions")
    await look("4.267425 shares", "0.000305017 MOCK", "Mark $73,520.26")
    for button in (re.compile("Close .* MOCK"), "Close position"):
        await phone.tap(button)
    await look("SELL 0.000305017 MOCK")
    await phone.tap("Close with passkey")
    await look("closed 0.000305017 MOCK")
    assert await rig.held() == {(STOCK, "saver"): D("4.267425")}
