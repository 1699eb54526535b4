"""What has been told, and what is still owed. It is a file, so that a failing store does not lose it."""

import logging
from decimal import Decimal

from pydantic import BaseModel

from signoff_server.alerts.notices import Notice
from signoff_shared.home import Home
from signoff_shared.journal import Head

log = logging.getLogger(__name__)


class Baseline(BaseModel):
    """What a position's next move is measured from."""

    price: Decimal
    count: Decimal


class Memory(BaseModel):
    head: Head | None = None  # the last journal entry that was read
    summed_up_at_ns: int
    standing: set[str] = set()  # the troubles that were told, and have not ended
    expiring: set[int] = set()  # the requests that were told to be
    told: list[str] = []  # the latest subjects of the kinds that a start journals anew
    baselines: dict[str, Baseline] = {}
    owed: dict[str, list[Notice]] = {}  # by channel


def recall(home: Home, now_ns: int) -> Memory:
    try:
        return Memory.model_validate_json(home.alerts_file.read_bytes())
    except FileNotFoundError:
        pass
    except (OSError, ValueError):
        log.warning("%s cannot be read, so alerts start afresh", home.alerts_file)
    return Memory(summed_up_at_ns=now_ns)
