"""`signoff doctor`: check the set-up, change nothing, and name the fix for whatever is wrong."""

import os
from collections import Counter
from typing import Annotated

import typer

from signoff_console.cli.arguments import AsJson
from signoff_console.cli.connection import connected, unlock
from signoff_console.cli.output import BAD, EXIT_REFUSED, GOOD, STRONG, WARNING, print_json, say
from signoff_console.identity import Identity
from signoff_shared import VERSION
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.home import Home
from signoff_shared.text import clip, counted

_STYLES = {"ok": "", "warning": WARNING, "failed": BAD}
_RESTART = "Restart the server: `signoff shutdown`, then `signoff`."


def doctor(
    opens_seals: Annotated[
        bool, typer.Option("--unlock", help="Ask for the passphrase, to check sealed keys at their venues.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the home, the server and each account. It only reads."""
    home, is_named = Home.find(), bool(os.environ.get("SIGNOFF_URL", "").strip())
    accounts: dict[str, list[Finding]] = {}
    phone: list[Finding] = []
    if is_named and not os.access(home.config_file, os.F_OK):
        fix = "Run `signoff doctor` on the server's machine too, as the server's OS user."
        local = [
            Finding.warning("config", "The server's home is not here, so its accounts are not checked.", fix)
        ]
    else:
        from signoff_server import entry

        key = Identity.load(home.operator_file).key if opens_seals else None
        examination = entry.examine_home(home, unlock(key) if key else None)
        local, accounts, phone = examination.home, examination.accounts, examination.phone
    operator, token = _operator(home)
    server = _server(home, token, set(accounts), is_named=is_named)
    subjects = {"home": local + operator, "server": server} | ({"phone": phone} if phone else {})
    subjects |= {f"account {name}": findings for name, findings in accounts.items()}

    verdicts = Counter(finding.verdict for findings in subjects.values() for finding in findings)
    if as_json:
        rows = [{"subject": subject, **dict(each)} for subject in subjects for each in subjects[subject]]
        print_json({"ok": not verdicts["failed"], "findings": rows})
    else:
        for subject, findings in subjects.items():
            _show(subject, findings)
        failed = f"{counted(verdicts['failed'], 'check')} failed" if verdicts["failed"] else "Nothing failed"
        say(f"{failed}, with {counted(verdicts['warning'], 'warning')}.", BAD if verdicts["failed"] else GOOD)
    if verdicts["failed"]:
        raise typer.Exit(EXIT_REFUSED)


def _operator(home: Home) -> tuple[list[Finding], str | None]:
    """A server's own OS user rightly has no operator file."""
    if not os.access(home.operator_file, os.F_OK):
        return [], None
    try:
        identity = Identity.load(home.operator_file)
    except Refusal as refusal:
        return [Finding.failed("operator", refusal.cause, refusal.hint)], None
    if identity.key and not identity.key.has_passphrase:
        detail = f"The key of {identity.name} has no passphrase, so whatever can read the file can approve."
        return [Finding.warning("operator", detail, "Run `signoff operator passphrase`.")], identity.token
    detail = (
        f"{identity.name} has {'a key under a passphrase' if identity.key else 'no key, and only watches'}."
    )
    return [Finding.ok("operator", detail)], identity.token


def _server(home: Home, token: str | None, declared: set[str], *, is_named: bool) -> list[Finding]:
    start = "Start it with `signoff` or `signoff serve`. Until then no timer guards resting orders."
    if not is_named and not os.access(home.url_file, os.F_OK):  # one at the usual port is another home's
        return [
            Finding.warning("running", "No server has run from this home yet.", "Start it with `signoff`.")
        ]
    findings = []
    try:
        with connected(home, token) as server:
            version = server.wait(server.api.health()).version
            detail = f"Signoff {clip(version, 40)} answers at {server.api.url}."
            if version != VERSION:
                return [Finding.failed("version", f"{detail} This command is {VERSION}.", _RESTART)]
            findings.append(Finding.ok("running", detail))
            accounts = server.wait(server.api.overview()).accounts if token else []
            phones = server.wait(server.api.phones()) if token else []
    except Refusal as refusal:
        if refusal.code is Code.STORE_UNAVAILABLE:
            return [*findings, Finding.failed("store", refusal.cause, refusal.hint)]
        if findings:
            fix = "Check that it is this home's server. If the token is lost, `signoff operator recover`."
            return [
                *findings,
                Finding.failed("operator", f"It refuses your operator file: {refusal.cause}", fix),
            ]
        if is_named:
            return [Finding.failed("running", refusal.cause, f"Check SIGNOFF_URL. {start}")]
        return [Finding.warning("running", refusal.cause, start)]
    if locked := [account.name for account in accounts if account.locked]:
        detail = f"No order is sent or canceled on {', '.join(locked)}."
        findings.append(Finding.warning("locked", detail, "Run `signoff unlock`."))
    for phone in (each for each in phones if each.is_stranded and not each.revoked):
        detail = f"Phone {phone.name} was paired at {phone.origin}, which phone.url does not give."
        fix = f"Put that address back, or run `signoff phone revoke {phone.name}` and pair it again."
        findings.append(Finding.warning("phones", detail, fix))
    if declared and (running := {account.name for account in accounts}) and running != declared:
        detail = f"config.toml and the running server differ in: {', '.join(sorted(running ^ declared))}."
        findings.append(Finding.warning("accounts", detail, _RESTART))
    return findings


def _show(subject: str, findings: list[Finding]) -> None:
    say(subject[0].upper() + subject[1:], STRONG)
    for finding in findings:
        word = "FAILED" if finding.verdict == "failed" else finding.verdict
        say(f"{finding.check}: {clip(finding.detail, 600)}", _STYLES[finding.verdict], lead=f"  {word:<9}")
        if finding.fix and finding.verdict != "ok":
            say(f"Fix: {finding.fix}", lead=" " * 11)
    say()
