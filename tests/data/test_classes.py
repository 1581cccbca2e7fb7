import random

import pytest
import yaml

from dassl_ssdg import api
from dassl_ssdg.config import dump_config, restore_config
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.classes import ClassChanges
from dassl_ssdg.data.readers.spelling import match_class
from dassl_ssdg.engine.run_data import RunData

MERGED = [["animal", "dog"], ["animal", "horse"], ["other", "rest"]]


@pytest.mark.parametrize(
    "value",
    [
        {"animal": ["dog", "horse"], "other": "rest"},
        "{animal: [dog, horse], other: rest}",
        "animal: dog, animal: horse, other: rest",
        [{"animal": ["dog", "horse"]}, {"other": "rest"}],
        MERGED,
    ],
)
def test_every_way_to_write_a_merge_means_the_same(toy, value):
    assert toy.config("Supervised", {"DATASET.MERGE_CLASSES": value}).DATASET.MERGE_CLASSES == MERGED


@pytest.mark.parametrize("seed", range(5))
def test_any_names_survive_a_config_file_and_a_stored_config(toy, tmp_path, seed):
    draw = random.Random(seed)
    names = {"".join(draw.choices("aB.1:,{é'#- ", k=5)).strip() + "x" for _ in range(4)}
    (tmp_path / "my.yaml").write_text(
        yaml.safe_dump({"DATASET": {"DESCRIPTIONS": {each: each for each in names}}})
    )
    cfg = api.make_config("Supervised", toy.file, config_file=tmp_path / "my.yaml")
    for each in (cfg, restore_config(dump_config(cfg), "stored")):
        assert sorted(each.DATASET.DESCRIPTIONS) == sorted([name, name] for name in names)


def test_classes_are_merged_and_dropped_before_the_split(toy):
    data = RunData(
        toy.config("Supervised", {"DATASET.MERGE_CLASSES": MERGED, "DATASET.DROP_CLASSES": "Person"})
    )
    assert data.dataset.classes == ["animal", "other"] and len(data.split.labeled) == 2 * 3
    for record in data.dataset.records:
        assert (
            record.label == (record.path.split("/")[1] not in ("dog", "horse"))
            and "person" not in record.path
        )
    again = RunData(restore_config(dump_config(data.cfg), "stored"))
    assert again.split.fingerprint == data.split.fingerprint and again.cfg == data.cfg


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"MERGE_CLASSES": "{a: dgo}"}, "no class 'dgo'"),
        ({"MERGE_CLASSES": "{a: dog, b: dog}"}, "twice"),
        ({"MERGE_CLASSES": "{a: dog}", "DROP_CLASSES": "dog"}, "twice"),
        ({"MERGE_CLASSES": "{a: rest, b: rest}"}, "twice"),
        ({"MERGE_CLASSES": "{a: rest}"}, "two or more classes"),
        ({"MERGE_CLASSES": "dog"}, "must be names"),
    ],
)
def test_an_unclear_change_is_refused(toy, settings, message):
    with pytest.raises(InputError, match=message):
        RunData(toy.config("Supervised", {"DATASET": settings}))


def test_a_merged_class_is_described_by_its_members_unless_it_has_words_of_its_own():
    changes = ClassChanges.spelled([["x", "a"], ["x", "b"], ["y", "c"]], [], ["a", "b", "c", "d_e"])
    pairs = [["a", "one"], ["b", "two"], ["c", "three"], ["y", "own"]]
    assert changes.descriptions(pairs, ["d_e", "x", "y"]) == [["d e"], ["one", "two"], ["own"]]


def test_a_later_config_file_wins(toy, tmp_path):
    (tmp_path / "a.yaml").write_text("OPTIM: {LR: 0.5, MOMENTUM: 0.5}")
    (tmp_path / "b.yaml").write_text("OPTIM: {LR: 0.25}")
    cfg = api.make_config(
        "FixMatch", toy.file, config_file=[tmp_path / "a.yaml", "balanced", tmp_path / "b.yaml"]
    )
    assert (cfg.OPTIM.LR, cfg.OPTIM.MOMENTUM, cfg.TEST.SELECTION_METRIC) == (0.25, 0.5, "balanced_accuracy")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("MEL", "mel"),
        ("7.0", "007"),
        ("art nouveau", "art_nouveau"),
        ("-7", None),
        ("A-", None),
        ("ab", None),
    ],
)
def test_a_typed_label_is_matched_only_where_that_is_clear(typed, meant):
    assert match_class(typed, ["mel", "007", "art_nouveau", "A", "Ab", "aB"]) == meant
