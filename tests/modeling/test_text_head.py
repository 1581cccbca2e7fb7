import json
import sys

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from toy import trained

import dassl_ssdg
from dassl_ssdg.cli import main
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.modeling.image_text import ClipB32, SigLipB16

TEXT = {"MODEL": {"BACKBONE": {"NAME": "clip_b32", "PRETRAINED": False}, "HEAD": "text"}, "INPUT.SIZE": 32}
FROZEN = TEXT | {"MODEL.BACKBONE.FROZEN": True}


def test_both_towers_are_open_clips_and_the_text_tower_runs_once(tmp_path, monkeypatch):
    import open_clip

    vision = {"image_size": 32, "layers": 10, "width": 256, "patch_size": 16}
    config = {"embed_dim": 24, "vision_cfg": vision, "text_cfg": {"width": 16, "heads": 2, "layers": 1}}
    (tmp_path / "miniature.json").write_text(json.dumps(config))
    open_clip.add_model_config(tmp_path / "miniature.json")
    towers, file = open_clip.create_model("miniature").eval(), tmp_path / "towers.safetensors"
    save_file(towers.state_dict(), file)
    for name, value in {
        "model_name": "vit_xsmall_patch16_clip_224",
        "open_clip_name": "miniature",
        "projection_dim": 24,
    }.items():
        monkeypatch.setattr(ClipB32, name, value)
    backbone, images, texts = (
        ClipB32((32, 32), weights=str(file)).eval(),
        torch.randn(2, 3, 32, 32),
        ["a dog", "a cat"],
    )
    with torch.no_grad():
        torch.testing.assert_close(
            backbone(images) / 24**0.5, towers.encode_image(images, True), atol=1e-5, rtol=1e-4
        )
        expected = towers.encode_text(open_clip.tokenize(texts), True)
    torch.testing.assert_close(backbone.encode_text(texts, str(file)), expected)
    monkeypatch.setitem(sys.modules, "open_clip", None)
    torch.testing.assert_close(backbone.encode_text(texts, str(file)), expected)
    with pytest.raises(InputError, match=r"dassl_ssdg\[clip\]"):
        backbone.encode_text(["a bird"], str(file))


def test_siglips_sentences_are_plain_and_padded_with_the_end_token(tmp_path, miniature_towers):
    import open_clip

    model = {"type": "WordLevel", "vocab": {"<pad>": 0, "</s>": 1, "a": 2, "dog": 3}, "unk_token": "<pad>"}
    content = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model}
    (tmp_path / "tokenizer.json").write_text(json.dumps(content))
    short, long = SigLipB16((32, 32), False)._tokenize(open_clip, ["A Dog.", "a " * 99], tmp_path / "weights")
    assert short.tolist() == [2, 3] + [1] * 62 and long.tolist() == [2] * 63 + [1]


def test_zero_shot_is_the_likeness_to_the_descriptions(toy, miniature_towers, tmp_path):
    words = {"DATASET.DESCRIPTIONS": {"dog": ["hound", "puppy"]}, "MODEL.HEAD.TEMPLATES": ["a {}", "the {}"]}
    assert toy.train(tmp_path, "ZeroShot", FROZEN | words)["steps"] == 0
    network, images = dassl_ssdg.load_run(tmp_path).model.network, torch.rand(4, 3, 32, 32)
    features = F.normalize(network.backbone((images - network.mean) / network.std))
    for label, texts in enumerate(
        [["a hound", "the hound", "a puppy", "the puppy"], ["a elephant", "the elephant"]]
    ):
        direction = F.normalize(network.backbone.encode_text(texts, "").mean(0), dim=0)
        torch.testing.assert_close(
            network(images)[:, label], 100 * features @ direction, atol=1e-4, rtol=1e-4
        )


@pytest.mark.parametrize(("are_telling", "least", "most"), [(True, 0.9, 1), (False, 0, 0.2)])
def test_names_are_trusted_as_far_as_the_labels_bear_them_out(
    toy, miniature_towers, are_telling, least, most
):
    class Labeled:
        labels = torch.arange(70) % 7

    head = toy.loop("Supervised", FROZEN).network.head
    Labeled.features = torch.randn(70, head.texts.shape[1]) + 8 * are_telling * head.texts[Labeled.labels]
    head.before_epoch(Labeled)
    assert least <= head.trust <= most


def test_each_task_has_its_own_correction(toy, miniature_towers):
    loop = toy.loop("MultiMatch", FROZEN | {"MODEL.NORM": "shared_bn", "TRAINER.STYLE_ENGINE": "none"})
    state = trained(loop)
    assert (
        loop.network.has_local_tasks
        and len({state[f"head.tasks.{task}.weight"].sum().item() for task in range(4)}) == 4
    )


def test_with_no_label_only_the_names_teach(toy, clinics, miniature_towers, tmp_path):
    settings = FROZEN | {"DATASET.NUM_LABELED": 0, "TRAINER.FILTERS.confidence.THRESHOLD": 0}
    loop = toy.loop("FixMatch", settings)
    assert [name for name in loop.step() if name.startswith("loss/")] == ["loss/consistency"]
    assert loop.network.head.tasks[0].weight.any() and not loop.data.split.labeled
    for trainer, keys in [("Supervised", FROZEN), ("FixMatch", {})]:
        with pytest.raises(InputError, match="No training image has a label"):
            toy.loop(trainer, keys | {"DATASET.NUM_LABELED": 0})
    clinics.edit(lambda row: True, label="")
    named = {"DATASET": {"DESCRIPTIONS": "{cat: a cat, dog: a dog}", "TARGET_DOMAINS": []}}
    assert clinics.train(tmp_path / "run", "FixMatch", FROZEN | named)["classes"] == ["cat", "dog"]


def test_a_table_names_the_backbone_and_shows_the_zero_shot_row(toy, miniature_towers, tmp_path):
    runs = dassl_ssdg.run_study(
        tmp_path / "s", "", toy.file, FROZEN, trainers=["Supervised", "FixMatch"], figures=False, quiet=True
    )
    table = (tmp_path / "s/table.md").read_text()
    assert runs.row.tolist() == ["Supervised", "FixMatch", "ZeroShot"]
    assert "clip_b32 frozen" in table.replace("\\", "") and "Unequal" not in table
    assert runs.accuracy[2] == toy.train(tmp_path / "alone", "ZeroShot", FROZEN)["test"]["accuracy"]


def test_a_sweep_with_a_zero_shot_row_has_a_dry_run_and_figures(toy, miniature_towers, tmp_path, capsys):
    (tmp_path / "text.yaml").write_text(json.dumps(TEXT))
    words = ["ablate", *toy.flags(tmp_path / "s"), "--config-file", str(tmp_path / "text.yaml")]
    words += ["--sweep", "OPTIM.LR", "0.01", "0.02"]
    assert main([*words, "--dry-run"]) == 0 and "3 of 3 runs" in capsys.readouterr().out
    assert main(words) == 0 and "ZeroShot" in (tmp_path / "s/report.html").read_text()
