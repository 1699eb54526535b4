"""The adapter keeps the contract of every venue."""

from signoff_venue.testing import VenueContract


class TestNord(VenueContract):
    pass
