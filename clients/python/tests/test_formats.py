import json
import math
import pickle
from datetime import timedelta
from pathlib import Path

import pytest

import dlock
from dlock._options import spec_of
from dlock._rules import durations, names

VECTORS = json.loads((Path(__file__).parents[2] / "vectors.json").read_text(encoding="utf-8"))


def test_names_are_as_in_the_shared_vectors():
    for vector in VECTORS["names"]:
        assert names.lock_object_name(names.check_lock_name(vector["text"])) == vector["object"]
    for text in [*VECTORS["badNames"], "\udcff", b"db", Path("db"), None]:
        with pytest.raises(dlock.Invalid):
            names.check_lock_name(text)


def test_durations_are_as_in_the_shared_vectors():
    for vector in VECTORS["writtenDurations"]:
        for length in [vector["nanos"] / 1e9, timedelta(microseconds=vector["nanos"] // 1000)]:
            assert spec_of("db", {"min_hold": length})["minHold"] == vector["text"]
    for nanos in VECTORS["unwritableDurations"]:
        with pytest.raises(dlock.Invalid, match="720h"):
            spec_of("db", {"min_hold": nanos / 1e9})
    for vector in VECTORS["readDurations"]:
        assert durations.read(vector["text"]) == vector["nanos"]
    for text in VECTORS["unreadableDurations"]:
        with pytest.raises(dlock.Invalid):
            durations.read(text)


@pytest.mark.parametrize("ttl", ["30s", True, math.nan, -math.inf, 0, 10**20])
def test_a_ttl_that_is_no_duration_is_named(ttl):
    with pytest.raises(dlock.Invalid, match="ttl"):
        spec_of("db", {"ttl": ttl})


def test_a_mistyped_option_is_not_ignored():
    with pytest.raises(TypeError, match="timout.*timeout"):
        spec_of("db", {"timout": 5})


def test_errors_survive_the_way_to_another_process():
    busy = dlock.LockBusy("taken\x1b[0m", "TimedOut")
    busy.holder = "ann"
    copy = pickle.loads(pickle.dumps(busy))
    assert (str(copy), copy.reason, copy.holder) == (r"taken\u{1b}[0m", "TimedOut", "ann")
