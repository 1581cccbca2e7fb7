from dataclasses import replace

import pytest

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.engine import compilation

AUTO = {"TRAIN.COMPILE": "auto"}
LONG = AUTO | {"TRAIN.MAX_STEPS": compilation.WORTHWHILE_PIXELS // (9 * 16 * 16) + 1}


def compiles(loop, replays=True):
    loop.network.executor = replace(loop.network.executor, graphs=object() if replays else None)
    return compilation.should_compile(loop.data, loop.network)


@pytest.fixture
def with_a_compiler(monkeypatch):
    monkeypatch.setattr(compilation, "can_compile", lambda device: True)


@pytest.mark.usefixtures("with_a_compiler")
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (AUTO, False),
        (LONG, True),
        ({"TRAIN.COMPILE": "always"}, True),
        (LONG | {"TRAIN.COMPILE": "never"}, False),
    ],
)
def test_only_a_long_run_compiles_unless_told(toy, settings, expected):
    loop = toy.loop("MultiMatch", settings)
    assert compiles(loop) is expected
    assert not compiles(loop, replays=False)


@pytest.mark.usefixtures("with_a_compiler")
def test_another_kind_of_batch_norm_is_left_uncompiled(toy):
    loop = toy.loop("MultiMatch", LONG)
    next(each for each in loop.network.modules() if hasattr(each, "is_plain")).is_plain = False
    assert not compiles(loop)


def test_without_a_compiler_auto_goes_on_and_always_says_why_not(toy):
    assert not compiles(toy.loop("FixMatch", LONG))
    with pytest.raises(InputError, match="Triton"):
        compiles(toy.loop("FixMatch", {"TRAIN.COMPILE": "always"}))
