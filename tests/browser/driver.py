"""Debian's Chromium at the size of a phone, with a virtual authenticator, in the hand of a patient person."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from signoff_shared.api.actions import PairPhone

PATIENCE_MS = 30_000  # for a machine under load
expect.set_options(timeout=PATIENCE_MS)


@asynccontextmanager
async def chromium():
    path = shutil.which("chromium")
    assert path, "These tests need Chromium: apt-get install chromium."
    async with async_playwright() as playwright:
        # It looks up no name but localhost, so none of its own services is reached either.
        only_here = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
        browser = await playwright.chromium.launch(
            executable_path=path, args=[only_here, "--no-proxy-server"]
        )
        yield browser
        await browser.close()


@asynccontextmanager
async def handset(browser, width=390, height=844, **options):
    size = {"width": width, "height": height}
    options = {"is_mobile": True, "has_touch": True, "reduced_motion": "reduce"} | options
    context = await browser.new_context(viewport=size, user_agent="Mozilla/5.0 (Linux; Android)", **options)
    context.set_default_timeout(PATIENCE_MS)
    phone = Handset(await context.new_page())
    await phone.add_authenticator()
    try:
        yield phone
    finally:
        await context.close()
    assert phone.errors == []


class Handset:
    def __init__(self, page):
        self.page, self.errors, self.sheet = page, [], page.get_by_role("dialog")
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("console", lambda said: "Security Policy" in said.text and self.errors.append(said.text))

    async def add_authenticator(self):
        self.cdp = await self.page.context.new_cdp_session(self.page)
        await self.cdp.send("WebAuthn.enable")
        abilities = ("hasResidentKey", "hasUserVerification", "isUserVerified", "defaultBackupEligibility")
        options = {"protocol": "ctap2", "transport": "internal", **dict.fromkeys(abilities, True)}
        self.authenticator = await self.cdp.send("WebAuthn.addVirtualAuthenticator", {"options": options})

    async def offer(self, url):
        """Returns the code that it shows."""
        await self.page.goto(url)
        await self.tap("Create a passkey")
        await self.sees("Type this at your desk")
        return await self.page.locator("#code").inner_text()

    async def pair(self, operator, key):
        code = await self.offer((await operator.pairing_link()).url)
        offer = await operator.offered_passkey(code.replace(" ", ""))
        await operator.act(PairPhone(name=offer.name, passkey=offer.passkey), key)
        await self.page.locator(".notice").tap()

    async def target(self, name):
        """A button or a link, in the sheet if one is open, by what a screen reader calls it."""
        within = self.sheet if await self.sheet.count() else self.page
        named = {"name": name, "exact": isinstance(name, str)}
        return within.get_by_role("button", **named).or_(within.get_by_role("link", **named)).first

    async def settled(self):
        await self.page.locator("body:not([data-state=loading], :has([data-settling]))").wait_for()

    async def tap(self, name):
        target = await self.target(name)
        await expect(target).to_be_enabled()
        await self.settled()
        await target.tap()

    async def open(self, request):
        await self.page.locator(f"#request-{request.pending_id}").wait_for()
        await self.settled()
        await self.page.locator(f"#request-{request.pending_id}").tap()
        await self.sees(f"Request #{request.pending_id}")

    async def sees(self, *texts):
        for text in texts:
            await expect(self.page.locator("body")).to_contain_text(text, use_inner_text=True)

    async def text(self):
        return await self.page.locator("body").inner_text()
