import copy
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import steadyhold as sh
from steadyhold_recognizer.storage import from_dict


@pytest.fixture(scope="module")
def rec():
    states = np.random.default_rng(0).normal(size=(30, 2)) * [1e-6, 1e6]
    actions = ["тяга" if state[0] * state[1] > 0 else 'a"b' for state in states]
    return sh.Recognizer(0.2, [1e-6, 2e6], 3).fit(
        np.r_[states, states[:2]], [*actions, "c", "c"], feature_names=["ω", "h"], training=20
    )


def test_a_saved_recognizer_comes_back_the_same(rec, tmp_path):
    rec.save(tmp_path / "rules.json")
    loaded = sh.load(tmp_path / "rules.json")
    assert loaded.to_dict() == rec.to_dict() == json.loads((tmp_path / "rules.json").read_bytes())
    assert loaded.rules == rec.rules
    for name in ("states", "admissible", "guard", "training"):
        assert_array_equal(getattr(loaded.precedents, name), getattr(rec.precedents, name))
    assert str(loaded.explain([0, 0])) == str(rec.explain([0, 0]))


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"{}", b"\xff\x00\x81", b"[" * 100_000, b'{"format": "steady']
)
def test_other_files_are_refused_by_name(content, tmp_path):
    (tmp_path / "bad.json").write_bytes(content)
    for path in (tmp_path / "bad.json", tmp_path / "missing.json", tmp_path):
        with pytest.raises(sh.InputError, match=path.name):
            sh.load(path)


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from places(item, (*path, key))


@pytest.mark.parametrize("damage", ["delete", None, -1, 1e-7, 10**400, float("nan"), "AAAA", [], {}])
def test_any_damaged_value_is_refused(rec, damage):
    sound = rec.to_dict()
    for *parents, key in places(sound):
        holder = document = copy.deepcopy(sound)
        for parent in parents:
            holder = holder[parent]
        if damage == "delete":
            del holder[key]
        else:
            holder[key] = damage
        if document != sound and key not in ("seed", "checksum"):  # Neither changes a decision.
            with pytest.raises(sh.InputError):
                from_dict(document)


def test_a_rule_can_be_edited_on_purpose(rec):
    document = rec.to_dict()
    document["rules"] = [document["rules"][-1] | {"action": "c"}]
    with pytest.raises(sh.InputError, match="checksum"):
        from_dict(document)
    del document["checksum"]
    assert from_dict(document).describe() == ["otherwise c"]


def test_a_newer_version_says_so(rec):
    with pytest.raises(sh.InputError, match="version 4"):
        from_dict(rec.to_dict() | {"version": 4})
