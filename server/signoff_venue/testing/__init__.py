"""The tests that every venue must pass. They need the `testing` extra, and `asyncio_mode = "auto"`."""

import pytest

pytest.register_assert_rewrite("signoff_venue.testing.contract")

from signoff_venue.testing.contract import Harness, VenueContract  # noqa: E402

__all__ = ["Harness", "VenueContract"]
