import shutil

import pandas
import pytest
import yaml
from toy import write_image

import dassl_ssdg
from dassl_ssdg import api
from dassl_ssdg.cli import main
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.studies import job
from dassl_ssdg.studies.search_space import Range, read_range, search_space

STEPS = {"TRAIN.MAX_STEPS": 6}


def tune(data, folder, trainer="Supervised", settings=None, **options):
    options = {"search": {"OPTIM.LR": "1e-6..1e-1"}, "trials": 6, "figures": False} | options
    return dassl_ssdg.tune(folder, trainer, data.file, STEPS | (settings or {}), **options)


def choice(folder):
    return [(folder / name).read_text() for name in ("best.yaml", "trials.csv")]


@pytest.mark.parametrize("seed", range(3))
def test_a_validation_domain_gives_its_labels_and_changes_no_other_draw(toy, seed):
    plain = RunData(toy.config("FixMatch", {"SEED": seed}))
    held = plain.sources[seed]
    data = RunData(toy.config("FixMatch", {"SEED": seed, "DATASET.VAL_DOMAINS": held.upper()}))
    assert data.sources == [name for name in plain.sources if name != held]
    for name in ("labeled", "unlabeled"):
        assert data.split.sets[name] == [each for each in plain.split.sets[name] if each.domain != held]
    assert data.split.val == [each for each in plain.split.labeled + plain.split.val if each.domain == held]
    assert data.split.test == plain.split.test and data.loss_scale == plain.loss_scale
    assert RunData(data.cfg).split == data.split


def test_a_patient_who_is_trained_on_does_not_validate(clinics):
    clinics.rows = [row | {"group": f"{row['label']}{row['path']}"} for row in clinics.rows]
    clinics.edit(lambda row: row["path"] in ("a/cat/0.png", "b/cat/0.png"), group="twice")
    split = RunData(
        clinics.config("Supervised", {"DATASET.VAL_DOMAINS": "b", "DATASET.VAL_PERCENT": 0})
    ).split
    assert "a/cat/0.png" in [each.path for each in split.labeled]
    assert len(split.val) == 23 and "b/cat/0.png" not in [each.path for each in split.val]


@pytest.mark.parametrize(
    ("names", "message"), [(["c"], "no source domain"), (["a", "b"], "no labelled image")]
)
def test_impossible_validation_domains_are_refused(clinics, names, message):
    with pytest.raises(InputError, match=message):
        RunData(clinics.config("Supervised", {"DATASET.VAL_DOMAINS": names}))


def test_the_choice_is_blind_to_the_target_and_to_being_cut(clinics, tmp_path, monkeypatch):
    runs = tune(clinics, tmp_path / "first", seeds=[1, 2])
    assert list(runs.seed) == [1, 2] and "leave-one-source-out" in (tmp_path / "first/table.md").read_text()
    trials = pandas.read_csv(tmp_path / "first/c/trials.csv")
    best = yaml.safe_load((tmp_path / "first/c/best.yaml").read_text())["OPTIM.LR"]
    assert best == pytest.approx(trials["OPTIM.LR"][trials["mean"].idxmax()]) and trials["mean"].nunique() > 1
    assert best == api.load_run(tmp_path / "first" / runs.folder[0]).config.OPTIM.LR
    assert best == api.make_config("", clinics.file, None, tmp_path / "first/c/best.yaml").OPTIM.LR

    for number, path in enumerate(sorted((clinics.root / "c").rglob("*.png"))):
        write_image(path, 1000 + number, 60)
    finish, calls = job.finish, []

    def cut(*arguments, **options):
        calls.append(1)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return finish(*arguments, **options)

    monkeypatch.setattr(job, "finish", cut)
    with pytest.raises(KeyboardInterrupt):
        tune(clinics, tmp_path / "second")
    tune(clinics, tmp_path / "second")
    assert choice(tmp_path / "second/c") == choice(tmp_path / "first/c")
    assert len(calls) == len(list((tmp_path / "second").rglob("result.json"))) + 1


def test_hopeless_and_diverged_trials_end_early(clinics, tmp_path):
    tune(clinics, tmp_path, search={"OPTIM.LR": "1e-9,0.03,1e30"}, trials=12)
    trials = pandas.read_csv(tmp_path / "c/trials.csv")
    assert set(trials.state[trials["OPTIM.LR"] > 1]) == {"diverged"}
    assert trials.b[trials.state != "complete"].isna().all() and "pruned" in set(trials.state)
    assert float(yaml.safe_load((tmp_path / "c/best.yaml").read_text())["OPTIM.LR"]) == 0.03


def test_with_no_target_every_domain_is_a_source(clinics, tmp_path):
    tune(clinics, tmp_path, settings={"DATASET.TARGET_DOMAINS": []}, trials=1)
    assert list(pandas.read_csv(tmp_path / "test/trials.csv"))[3:] == ["a", "b", "c", "mean"]


def test_the_command_gives_each_trainer_its_own_ranges_and_keeps_an_edited_choice(clinics, tmp_path, capsys):
    words = "--trainers Supervised FixMatch --trials 2 --selection in-domain --no-figures TRAIN.MAX_STEPS 2"
    command = ["tune", *clinics.flags(tmp_path)[2:], *words.split()]
    assert main(command) == 0 and "in-domain validation, which used the 48 " in " ".join(
        capsys.readouterr().out.split()
    )
    keys = [
        list(yaml.safe_load((tmp_path / f"c/{name}/best.yaml").read_text()))
        for name in ("Supervised", "FixMatch")
    ]
    assert set(keys[1]) - set(keys[0]) == {"TRAINER.FILTERS.confidence.THRESHOLD"} and "OPTIM.LR" in keys[0]
    (tmp_path / "c/FixMatch/best.yaml").write_text("# mine")
    shutil.rmtree(tmp_path / "search")
    assert main(command) == 2 and not (tmp_path / "search").exists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1e-4..1e-1", Range((), 1e-4, 0.1)),
        ("8 .. 64", Range((), 8, 64)),
        ("0.8, 0.9,", Range(("0.8", "0.9"))),
        (["sgd", "adam"], Range(("sgd", "adam"))),
    ],
)
def test_ranges(text, expected):
    assert read_range("OPTIM.LR", text) == expected


@pytest.mark.parametrize(
    ("search", "message"),
    [
        *[({"OPTIM.LR": text}, "must read like") for text in ("0.1", "1..0", "a..b", "0..inf", "")],
        ({"OPTIM.RL": "1..2"}, "Unknown key"),
        ({"OPTIM.LR": "-1..1"}, "OPTIM.LR must be"),
        ({"DATASET.NUM_LABELED": "4..8"}, "cannot be searched"),
    ],
)
def test_a_bad_range_is_refused_before_any_run(clinics, tmp_path, search, message):
    with pytest.raises(InputError, match=message):
        tune(clinics, tmp_path / "out", search=search)
    assert not (tmp_path / "out").exists()


def test_a_rate_that_does_nothing_is_not_searched(toy):
    cfg = toy.config("Supervised", {"MODEL.BACKBONE.FROZEN": True, "OPTIM.HEAD_LR": 0.5})
    assert search_space(cfg, {}) == {"OPTIM.HEAD_LR": Range((), 0.01, 25)}
