"""The local time zone, which the screens and the commands show times in."""

import time
from contextlib import contextmanager

import pytest

NEW_YORK = "EST5EDT,M3.2.0,M11.1.0"  # spelt out, so that it needs no zone files


@contextmanager
def time_zone(name):
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", name)
            time.tzset()
            yield
    finally:
        time.tzset()
