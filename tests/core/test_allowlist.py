"""Which markets a pattern allows, and which of two allowlists is the stricter."""

from itertools import product

import pytest
from pydantic import ValidationError

from signoff_shared.allowlist import allows, is_within, matches
from signoff_shared.policy import AgentPolicy, loosens


@pytest.mark.parametrize(
    ("allow", "symbol", "is_allowed"),
    [
        (("KXFED*",), "KXFED-27MAR-CUT", True),
        (("KXFED*",), "KXFEDCHAIR-27", True),
        (("KXFED-*",), "KXFEDCHAIR-27", False),
        (("KXFED*",), "KXFED", True),
        (("kxfed*",), "KXFED-27MAR", True),
        (("FED-*",), "fed-decision-in-march", True),
        (("FED*",), "KXFED-27MAR", False),
        (("*-PERP",), "SOL-PERP-2", False),
        (("KXBTC-*-T9.5",), "KXBTC-27MAR-T905", False),
        (("A*", 7), "B", True),
        (("A*", 8), "B", False),
        ((), "A", False),
        (None, "A", True),
    ],
)
def test_what_is_allowed(allow, symbol, is_allowed):
    assert allows(allow, 7, symbol) == is_allowed


@pytest.mark.parametrize(
    ("before", "after", "is_looser"),
    [
        (["KXFED*"], ["KXFED-27*"], False),
        (["KXFED*"], ["kxfed*"], False),
        (["KXFED*"], ["KXFED-27MAR-CUT"], False),
        (["KXFED*"], ["KX*"], True),
        (["KXFED*"], ["*KXFED*"], True),
        (["KXFED*"], ["KXFED*", "KXBTC*"], True),
        (["KXFED*"], None, True),
        (["KXFED*"], [], False),
        (["KXFED*"], [7], True),  # the journal does not say what 7 is called, and that may change
        ([7], ["KXFED-27MAR-CUT"], True),
        (["*-PERP"], ["SOL*"], True),
        (["*-PERP"], ["SOL*-PERP"], False),
        (["*"], [7, "A*"], False),
        (["*"], None, False),
    ],
)
def test_whether_a_change_loosens(before, after, is_looser):
    assert loosens(AgentPolicy(allow=before), AgentPolicy(allow=after)) == is_looser


def test_one_pattern_is_within_another_just_when_all_of_its_symbols_are():
    def words(letters, longest):
        return ["".join(each) for length in range(1, longest + 1) for each in product(letters, repeat=length)]

    symbols = words("abc", 4)
    matched = {pattern: {each for each in symbols if matches(pattern, each)} for pattern in words("ab*", 3)}
    for narrow, wide in product(matched, repeat=2):
        assert is_within((narrow,), (wide,)) == (matched[narrow] <= matched[wide]), (narrow, wide)


@pytest.mark.parametrize("entry", ["", "KX?ED*", "[A-Z]*", "A B*", "A\x1b*", "A" * 201, 0])
def test_what_is_no_pattern_is_refused(entry):
    with pytest.raises(ValidationError):
        AgentPolicy(allow=[entry])
