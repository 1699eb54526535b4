from decimal import Decimal

import pytest

from signoff_server.config import DEFAULT_CONFIG, load_config
from signoff_shared.codes import Code
from tests.support.rig import refused

PAPER = '[accounts.paper]\nvenue = "paper"\n'


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "config.toml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(tmp_path / "config.toml")

    return load


def test_a_file_saved_on_windows_reads_like_a_clean_one(load):
    assert load(DEFAULT_CONFIG.replace("\n", "\r\n").encode("utf-8-sig")) == load(DEFAULT_CONFIG)


KALSHI = '[accounts.k]\nvenue = " Kalshi"\nenvironment = "LIVE"\n'


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('trading = "false"', False),
        ('trading = "No"', False),
        ('trading = "True"', True),
        ("trading = 1", True),
        ('subaccount = "3"', 3),
        ('order_expiry_s = "3,600"', 3600),
        ('order_expiry_s = "8h"', 28_800),
        ("order_expiry_s = 90.0", 90),
        ('order_expiry_s = "none"', None),
        ('read_tokens_per_s = " 1,000 "', 1000),
        ('initial_daily_loss_usd = "$1,000.50"', Decimal("1000.5")),
        ('private_key_file = "k.pem "', "k.pem"),
    ],
)
def test_a_value_is_read_as_it_was_meant(load, line, value):
    account = load(KALSHI + line).accounts["k"]
    assert (account.venue, account.environment, getattr(account, line.split()[0])) == (
        "kalshi",
        "live",
        value,
    )


def test_the_keyless_account_may_be_named_in_another_case(load):
    assert load('[keyless]\naccount = "K"\n' + PAPER + KALSHI).keyless.account == "k"


def test_one_address_or_a_command_needs_no_list(load):
    sphinx = '[accounts.s]\nvenue = "sphinx"\nenvironment = "demo"\ncommand = "mcp --as \'my desk\'"\n'
    config = load(f'approval_window_s = "10 min"\n[alerts]\nurls = "json://localhost"\n{sphinx}')
    assert [url.get_secret_value() for url in config.alerts.urls] == ["json://localhost"]
    assert (config.approval_window_s, config.accounts["s"].command) == (600, ["mcp", "--as", "my desk"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (KALSHI + 'initial_daily_loss_usd = "1,5"', "accounts.k.initial_daily_loss_usd: write a number"),
        (KALSHI + 'initial_daily_loss_usd = ""', "write a number"),
        (KALSHI + 'base_url = ""', "base_url: write it as https"),
        (KALSHI + "trading = True", "line 4, column 11). Write true or false in lower case"),
        (KALSHI + "trading =\u00a0true", "unusual space"),
        (KALSHI + "key_id = \u201ck1\u201d", "straight quotes"),
        (KALSHI + "key_id = k1", 'Put the value in "quotes"'),
        (KALSHI + "initial_daily_loss_usd = 1,000", 'Put the value in "quotes"'),
        (KALSHI + 'private_key_file = "C:\\keys"', "single quotes"),
        (KALSHI + "trading: true", "key = value"),
        ("```toml\n" + KALSHI, "Remove the ``` lines"),
        (KALSHI + 'trading = "maybe"', "accounts.k.trading: answer yes or no"),
        (KALSHI + "subaccount = 1.5", "accounts.k.subaccount: Input should be a valid integer"),
        (KALSHI + "key_id = 0x12", "accounts.k.key_id: put it in quotes"),
        (DEFAULT_CONFIG.encode("utf-16"), "it is not UTF-8"),
        ("[accounts.paper\n", "not valid TOML"),
        ("", "accounts is missing"),
        ("aproval_window_s = 60\n" + PAPER, "Did you mean approval_window_s?"),
        ("approval_window_s = 901\n" + PAPER, "approval_window_s: Input should be less than or equal to 900"),
        (
            PAPER + "approval_window_s = 60\n",
            "accounts.paper.approval_window_s: it belongs at the top",
        ),
        (PAPER.replace("accounts", "account"), "account: write each account's table as [accounts.NAME]"),
        ("[accounts.a]\nseed = 1\n", "accounts.a.venue is missing"),
        ('[accounts.a]\nvenue = "nyse"\n', "accounts.a.venue: it must be one of those installed: "),
        ('[accounts."a b"]\nvenue = "paper"\n', "a name is up to 32 letters"),
        (PAPER + PAPER.replace(".paper", ".Paper"), "differ only in case"),
        ('[keyless]\naccount = "real"\n' + PAPER, "keyless.account is real, and there is no such account"),
    ],
)
def test_a_mistake_is_named_by_its_key_and_cause(load, content, cause):
    with refused(Code.BAD_SETUP) as caught:
        load(content)
    assert cause in caught.value.cause and "config.toml" in caught.value.cause


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        ("https://Desk.Example.ts.net/", "https://desk.example.ts.net"),
        (" desk.example.ts.net", "https://desk.example.ts.net"),
        ("https://desk.example.com:443", "https://desk.example.com"),
        ("https://desk.example.com:8443", "https://desk.example.com:8443"),
        ("https://büro.example", "https://xn--bro-hoa.example"),
        ("localhost:7448", "http://localhost:7448"),
    ],
)
def test_the_phones_address_is_spelt_as_a_browser_spells_it(load, typed, origin):
    assert load(f'[phone]\nurl = "{typed}"\n{PAPER}').phone.ticket_url(12) == f"{origin}/requests/12"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("http://127.0.0.1:7448", "needs a host name"),
        ("https://[::1]", "needs a host name"),
        ("http://desk.example.com", "needs https://"),
        ("https://example.com/signoff", "a host name to itself"),
    ],
)
def test_an_address_at_which_no_passkey_works_is_refused(load, typed, cause):
    with refused(Code.BAD_SETUP) as caught:
        load(f'[phone]\nurl = "{typed}"\n{PAPER}')
    assert "phone.url" in caught.value.cause and cause in caught.value.cause
