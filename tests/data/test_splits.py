import json
import random
from collections import Counter

import pytest

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.drawing import Budget
from dassl_ssdg.data.readers.pacs import read_pacs
from dassl_ssdg.data.records import Dataset, Record
from dassl_ssdg.data.splits import SplitInputs, make_split


def random_dataset(seed):
    draw = random.Random(seed)
    classes, domains = list("abcde")[: draw.randint(2, 5)], list("wxyz")[: draw.randint(1, 4)]
    records = [
        Record(f"{domain}/{label}/{group}-{copy}", label, domain, group=f"{domain}{label}-{group}")
        for domain in domains
        for label in range(len(classes))
        for group in range(draw.randint(15, 30))
        for copy in range(draw.randint(1, 3))
    ]
    return Dataset(None, classes, domains, records)


@pytest.mark.parametrize("seed", range(25))
def test_a_split_is_a_pure_partition_that_meets_its_budget_and_keeps_groups_whole(seed):
    dataset = random_dataset(seed)
    targets = dataset.domains[1:2]
    inputs = SplitInputs(targets=targets, budget=Budget(total=(seed % 7) + 6), seed=seed)
    state = random.getstate()
    split = make_split(dataset, inputs)
    assert random.getstate() == state
    assert Counter(each.path for part in split.sets.values() for each in part) == Counter(
        each.path for each in dataset.records
    )
    assert len(split.labeled) == inputs.budget.total
    assert {each.label for each in split.labeled} == set(range(len(dataset.classes)))
    sides = [
        {each.group for each in part} for part in (split.labeled + split.unlabeled, split.val, split.test)
    ]
    assert all(sides) and sum(map(len, sides)) == len(set.union(*sides))
    assert not any(each.domain in targets for each in split.labeled + split.pool + split.val)
    random.Random(0).shuffle(dataset.records)
    assert make_split(dataset, inputs).fingerprint == split.fingerprint


def test_seeds_give_different_splits():
    splits = [
        make_split(random_dataset(0), SplitInputs(budget=Budget(per_class=2), seed=seed)) for seed in range(3)
    ]
    assert len({split.fingerprint for split in splits}) == 3


def test_each_kind_of_budget():
    dataset = random_dataset(0)
    per_class = make_split(dataset, SplitInputs(budget=Budget(per_class=3))).labeled
    assert set(Counter((each.domain, each.label) for each in per_class).values()) == {3}
    split = make_split(dataset, SplitInputs(budget=Budget(fraction=0.1)))
    assert len(split.labeled) == round(0.1 * (len(split.labeled) + len(split.unlabeled)))
    whole = make_split(dataset, SplitInputs())
    assert not whole.unlabeled and whole.pool == whole.labeled
    assert make_split(dataset, SplitInputs(budget=Budget(per_class=999, cap=True))).labeled == whole.labeled


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (SplitInputs(["photo"], ["Photo"]), "both a source and a target"),
        (SplitInputs([], ["fotos"]), "Unknown domain"),
        (SplitInputs(), "No domain is left out"),
        (SplitInputs([], ["photo"], Budget(per_class=5)), "which has 4"),
        (SplitInputs([], ["photo"], Budget(total=6)), "each of 7 classes"),
    ],
)
def test_refusals(toy, inputs, message):
    with pytest.raises(InputError, match=message):
        make_split(read_pacs(toy.root), inputs)


def test_a_group_on_two_sides_of_an_official_split_is_refused():
    records = [Record(name, 0, "x", portion, "patient") for name, portion in [("a", "train"), ("b", "test")]]
    with pytest.raises(InputError, match="'patient'"):
        make_split(Dataset(None, ["a", "b"], ["x"], records), SplitInputs())


def test_a_published_split_is_used_only_for_its_own_sources(own_toy):
    records = [
        each for each in read_pacs(own_toy.root).records if each.portion == "train" and each.domain != "photo"
    ]
    lists = {"train_x": [], "train_u": []}
    for each in records:
        lists["train_x" if each.path.endswith("2.png") else "train_u"].append(
            [each.path, each.label, each.domain]
        )
    (own_toy.root / "pacs/splits_ssdg").mkdir()
    (own_toy.root / "pacs/splits_ssdg/photo_nlab21_seed1.json").write_text(json.dumps(lists))
    split = make_split(read_pacs(own_toy.root), SplitInputs([], ["photo"], Budget(total=21)))
    assert split.label_origin.endswith("seed1.json") and all(
        each.path.endswith("2.png") for each in split.labeled
    )
    assert len(split.test) == 35
    fewer = make_split(read_pacs(own_toy.root), SplitInputs(["sketch"], ["photo"], Budget(total=21)))
    assert fewer.label_origin == "drawn" and {each.domain for each in fewer.labeled} == {"sketch"}
