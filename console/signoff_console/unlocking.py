"""Open the accounts' seals with an operator's key. The venue's secret itself never reaches this side."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_console.client import OperatorClient
from signoff_shared.api.actions import LoadAccounts, Outcome, ShareSeals, Unlock
from signoff_shared.api.keys import SealView
from signoff_shared.sealing import unwrap, wrap


async def unlock_accounts(api: OperatorClient, key: Ed25519PrivateKey) -> Outcome:
    loaded = await api.act(LoadAccounts())
    seal_keys, problems = _open([seal for seal in loaded.seals if seal.is_locked], key)
    outcome = await api.act(Unlock(seal_keys=seal_keys))
    return outcome.model_copy(update={"unresolved": loaded.unresolved + problems + outcome.unresolved})


async def share_seals(
    api: OperatorClient, opener: Ed25519PrivateKey, signer: Ed25519PrivateKey, public_keys: list[str]
) -> list[str]:
    """Let new keys open what `opener` can. Returns what could not be shared.

    The caller made those keys itself, so a key that was slipped into the store gets no copy.
    """
    seal_keys, problems = _open((await api.act(LoadAccounts())).seals, opener)
    if seal_keys:
        copies = {account: wrap(seal_key, public_keys) for account, seal_key in seal_keys.items()}
        await api.act(ShareSeals(copies=copies), signer)
    return problems


def _open(seals: list[SealView], key: Ed25519PrivateKey) -> tuple[dict[str, str], list[str]]:
    opened = {seal.account: unwrap(seal.copies, key) for seal in seals}
    problems = [
        f"The key of {name} is not sealed for you. Another operator may open it. To seal it for all, "
        f"put it where config.toml says, and run `signoff account seal {name}`."
        for name, seal_key in opened.items()
        if seal_key is None
    ]
    return {name: seal_key for name, seal_key in opened.items() if seal_key}, problems
