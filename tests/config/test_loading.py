import random

import pytest

from dassl_ssdg.api import make_config
from dassl_ssdg.config import differences, dump_config, restore_config, switched_on
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.registry import TRAINER_REGISTRY


def config(settings=None, trainer="FixMatch", **more):
    return make_config(trainer, "pacs", settings, **more)


def from_text(tmp_path, text, **more):
    (tmp_path / "my.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return config(config_file=tmp_path / "my.yaml", **more)


def test_precedence(tmp_path):
    cfg = from_text(tmp_path, "SEED: 7\nOPTIM: {LR: 0.5, MOMENTUM: 0.1}", settings={"OPTIM.MOMENTUM": "0.2"})
    assert (cfg.SEED, cfg.OPTIM.LR, cfg.OPTIM.MOMENTUM, cfg.OPTIM.HEAD_LR) == (7, 0.5, 0.2, 0.01)


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("OPTIM.WEIGHT_DECAY", "0", 0.0),
        ("OPTIM.LR", "1e-3", 0.001),
        ("INPUT.PIXEL_STD", "[1e-3, 1, 2]", [0.001, 1.0, 2.0]),
        ("INPUT.SIZE", "(32, 48)", [32, 48]),
        ("INPUT.SIZE", "64", [64, 64]),
        ("DATASET.TARGET_DOMAINS", "2019", ["2019"]),
        ("DATASET.TARGET_DOMAINS", "no,007", ["no", "007"]),
        ("TEST.NO_TEST", "true", True),
        ("TEST.FUSION", "avg-all", "avg_all"),
    ],
)
def test_a_value_is_read_as_its_keys_type(key, text, value, tmp_path):
    section, name = key.split(".")
    assert config({key: text})[section][name] == value
    assert from_text(tmp_path, f"{section}:\n  {name}: {text}")[section][name] == value


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"OPTIM.LRR": "1"}, "Did you mean OPTIM.LR"),
        ({"OPTIM.LR": "fast"}, "must be a number"),
        ({"OPTIM.LR": "nan"}, "must be a number"),
        ({"TRAIN.MAX_STEPS": "1.5"}, "whole number"),
        ({"MODEL.HEAD.NAME": "multitsk"}, "Did you mean multi_task"),
        ({"TRAINER.FILTERS.confidence.TRESHOLD": "1"}, "Did you mean THRESHOLD"),
        ({"TRAINER.FILTERS.confidence.THRESHOLD": "95"}, "up to 1"),
        ({"MODEL.HEAD.TEMPERATURE": "1"}, "for linear"),
        ({"DATASET.NUM_LABELED": 21, "DATASET.LABELS_PER_CLASS": 1}, "exclude each other"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        config(settings)


def test_a_new_name_drops_the_old_options_and_a_budget_drops_the_old_budget():
    cfg = config({"MODEL.NORM": "Independent-BN", "DATASET.LABELS_PER_CLASS": 5})
    assert cfg.MODEL.NORM == {"NAME": "independent_bn"}
    assert (cfg.DATASET.NUM_LABELED, cfg.DATASET.LABELS_PER_CLASS) == (None, 5)


def test_an_option_switches_its_part_on():
    cfg = config({"TRAINER.FILTERS.entropy.QUANTILE": 0.5, "TRAINER.FILTERS.confidence": "off"})
    assert switched_on(cfg.TRAINER.FILTERS) == {"entropy": {"NAME": "entropy", "QUANTILE": 0.5}}


def test_a_file_as_windows_saves_it_with_a_repeated_section(tmp_path):
    cfg = from_text(
        tmp_path, b"\xef\xbb\xbfOPTIM:\r\n  LR: 0.5\r\nSEED:\xc2\xa00\r\nOPTIM:\r\n  MOMENTUM: 0\r\n"
    )
    assert (cfg.OPTIM.LR, cfg.OPTIM.MOMENTUM, cfg.SEED) == (0.5, 0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SEED: 1\nSEED: 2", "line 2: SEED is set twice"),
        ("_BASE_: my.yaml", "its own _BASE_"),
        ("_BASE_: nowhere.yaml", "no config file"),
        ("SEED: [1", "not valid YAML"),
        ("TRAINER: {NAME: MultiMatch}", "under the other's name"),
        ("_FORMAT_: 3", "later version"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "too many",
        ),
    ],
    ids=range(7),
)
def test_bad_files_are_named(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, text)


@pytest.mark.parametrize("seed", range(20))
def test_a_dumped_config_alone_repeats_the_run(seed, tmp_path):
    draw = random.Random(seed)
    choices = {
        "SEED": [0, 5],
        "OPTIM.LR": [1e-5, 2],
        "TRAIN.MAX_STEPS": [3, None],
        "DATASET.LABEL_FRACTION": [0.05, None],
        "DATASET.TARGET_DOMAINS": [["yes"], ["a: b", "1.0"]],
        "MODEL.HEAD": ["stochastic", "linear"],
        "TRAINER.FILTERS.entropy": ["on", "off"],
        "TRAINER.VIEWS.strong.cutout": ["off", {"SIZE": 3}],
        "INPUT.TRANSFORMS": [[], ["random_crop", "normalize"]],
    }
    settings = {key: draw.choice(values) for key, values in choices.items() if draw.random() < 0.6}
    cfg = config(settings, draw.choice([entry.name for entry in TRAINER_REGISTRY if entry.recipe]))
    (tmp_path / "config.yaml").write_text(dump_config(cfg))
    for again in (
        restore_config(dump_config(cfg), "stored"),
        make_config(config_file=tmp_path / "config.yaml"),
    ):
        assert differences(cfg, again) == {}
