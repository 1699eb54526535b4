from signoff_venue.testing import VenueContract


class TestPolymarket(VenueContract):
    """With a deposit wallet, on the standard exchange. test_orders.py has the other wallets and exchanges."""
