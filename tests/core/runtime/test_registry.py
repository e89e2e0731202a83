import dataclasses

import pytest

import cbir_core as cbir
from cbir_core.matching.distances import DISTANCES


def test_lookup_is_case_insensitive():
    assert DISTANCES.get_entry(" Chi_Squared") is DISTANCES["chi-squared"]
    with pytest.raises(cbir.SettingError, match=r"Unknown distance 'l7'\. Choose from: intersection, euclid"):
        DISTANCES.get_entry("l7")


def test_a_registered_distance_is_a_setting():
    DISTANCES.register(dataclasses.replace(DISTANCES["manhattan"], name="l1"))
    assert str(cbir.Method(distance="L1")) == "color distance=l1"


@pytest.mark.parametrize(("name", "message"), [("cosine", "already"), ("L_1", "Invalid"), ("a b", "Invalid")])
def test_duplicate_or_invalid_name_raises(name, message):
    with pytest.raises(cbir.SettingError, match=message):
        DISTANCES.register(dataclasses.replace(DISTANCES["manhattan"], name=name))
