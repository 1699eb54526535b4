"""What no screen may say of a stock or a coin."""

import re

_OF_OTHER_KINDS = re.compile(
    r"\b(YES|NO|(?i:contracts?|cents?|\d+c|margin\w*|resol[vu]\w+|settlements?|long|liquidat\w+))\b"
)


def assert_speaks_of_spot(text):
    assert not _OF_OTHER_KINDS.findall(text), text
