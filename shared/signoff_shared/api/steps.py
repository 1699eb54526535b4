"""The answer to an action that may still be running."""

from signoff_shared.api.actions import Outcome


class Step(Outcome):
    goes_on_as: str | None = None  # if set, the message is only progress; ask again under this id
