"""What a venue registers: the model of an account's table in config.toml, which can connect to it."""

from abc import abstractmethod
from pathlib import Path

from signoff_server.venues.protocol import Connection
from signoff_shared.clock import Clock
from signoff_shared.typed import Typed


class VenueSettings(Typed):
    """`account add` makes its questions from the descriptions of a subclass's fields.

    A venue on the network subclasses `RemoteSettings`. One that does not is taken to be simulated.
    """

    venue: str

    @abstractmethod
    def connect(self, account: str, home: Path, clock: Clock) -> Connection:
        """Read the account's keys, and call no venue. A mistake in the settings raises `Refusal`."""
