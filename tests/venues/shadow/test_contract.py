from signoff_venue.testing import VenueContract


class TestPaperOnRealPrices(VenueContract):
    pass
