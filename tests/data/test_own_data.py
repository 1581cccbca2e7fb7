import shutil

import pytest
from PIL import Image
from toy import write_image

from dassl_ssdg.cli import main
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data import images
from dassl_ssdg.data.readers.folder import read_folder
from dassl_ssdg.data.readers.manifest import read_manifest
from dassl_ssdg.data.records import NO_LABEL
from dassl_ssdg.data.splits import SplitInputs, make_split

CLEAN = "path,label,domain,group\na/1.png,NV,north,p1\na/2.png,001,north,p2\n"
CLEAN += "b/3.png,,south,p3\nb/4.png,2.0,south,\n"


def summary(dataset):
    names = dict(enumerate(dataset.classes)) | {NO_LABEL: None}
    return [(each.path, names[each.label], each.domain, each.portion, each.group) for each in dataset.records]


def manifest(folder, text, **options):
    (folder / "images.csv").write_bytes(text.encode())
    return read_manifest(str(folder / "images.csv"), **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " , ")),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("path,label,domain,group", ' Path ,LABEL,"Domain", group'),
        CLEAN.replace("\n", "\n\n,,,\n"),
        f"Our images, March\npath\n\n{CLEAN}",
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("/", "\\").replace("b\\", ".\\b\\"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("south,\n", "south"),
        CLEAN + CLEAN,
    ],
    ids=range(15),
)
def test_a_manifest_as_people_save_it(tmp_path, text):
    assert summary(manifest(tmp_path, text)) == [
        ("a/1.png", "NV", "north", "train", "p1"),
        ("a/2.png", "001", "north", "train", "p2"),
        ("b/3.png", None, "south", "train", "p3"),
        ("b/4.png", "2.0", "south", "train", ""),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "c.png,2,north,\n", r"'2.0' \(line 5\) and '2' \(line 6\)"),
        (CLEAN + "c.png,NV\u200b,north,\n", "labels 'NV'"),
        (CLEAN + "c.png,NV,North,\n", "domains 'north'"),
        (CLEAN + "a/1.png,001,north,p1\n", "lines 2 and 6"),
        (CLEAN + "c,d.png,NV,north,p\n", "line 6: the row does not fit"),
        (CLEAN + 'c.png,NV,north,"p\nd.png,NV,north,p\n', "line 6"),
        (CLEAN + "c.png,NV,,p\n", "line 6: the domain is empty"),
        (CLEAN + ",NV,north,p\n", "line 6: the path is empty"),
        ("path,label,split\na.png,x,holdout\n", "line 2: the split 'holdout'"),
        ("path,diagnosis\na.png,x\n", "DATASET.LABEL_COLUMN"),
        ("file,label\na.png,x\n", "no column 'path'"),
        ("path,label,Label\na.png,x,y\n", "two columns"),
    ],
    ids=range(12),
)
def test_an_ambiguous_manifest_is_refused_with_its_row(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        manifest(tmp_path, text)


def test_columns_can_be_mapped_and_the_rest_is_metadata(tmp_path):
    text = "File Name,dx,Set,Sex\n/x/a.png,b,Validation,f\n"
    dataset = manifest(tmp_path, text, path_column="file_name", label_column="dx", split_column="set")
    assert (
        summary(dataset) == [("/x/a.png", "b", "all", "val", "")] and dataset.records[0].column("sex") == "f"
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_patients_unlabelled_images_never_train_when_the_others_are_held_out(tmp_path, seed):
    spellings = {"x": "{}", "y": "{}.0", "": "00{}"}
    rows = [
        f"{number}{label}.png,{label},{form.format(number)}"
        for number in range(40)
        for label, form in spellings.items()
    ]
    split = make_split(manifest(tmp_path, "\n".join(["path,label,group", *rows])), SplitInputs(seed=seed))
    trained, held = (
        {each.path.rstrip("xy.png") for each in part}
        for part in (split.labeled + split.pool, split.val + split.test)
    )
    assert (len(trained), len(held)) == (29, 11) and split.notes == [
        "Set aside 11 unlabelled images of held-out groups."
    ]


def tree(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return str(folder)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("n/cat/1.JPG n/dog/2.png n/3.png s/Unlabelled/4.png s/dog/deep/5.tif", "n: n:cat n:dog s: s:dog"),
        ("1.png cat/2.png dog/3.png unlabeled/4.png", "all: all:cat all:dog all:"),
        ("n/cat/1.png n/dog/2.png", "n:cat n:dog"),
        ("test/dog/1.png train/cat/2.png train/dog/3.png", "all:dog:test all:cat all:dog"),
        ("n/train/cat/1.png n/val/cat/2.png s/train/cat/3.png", "n:cat n:cat:val s:cat"),
        ("n/images/cat/1.png n/images/dog/2.png s/images/cat/3.png", "n:cat n:dog s:cat"),
        ("n/images/test/cat/1.png n/images/train/cat/2.png", "n:cat:test n:cat"),
        ("cat/images/1.png dog/images/2.png", "all:cat all:dog"),
        ("n/bus/1.png n/train/2.png s/train/3.png", "n:bus n:train s:train"),
        ("n/-1/1.png n/cat/2.png s/cat/3.png", "n: n:cat s:cat"),
    ],
)
def test_folder_layouts(tmp_path, names, expected):
    found = [
        f"{domain}:{label or ''}:{portion}".removesuffix(":train")
        for _, label, domain, portion, _ in summary(read_folder(tree(tmp_path, names)))
    ]
    assert " ".join(found) == expected


def test_litter_is_counted_and_links_are_followed_once(tmp_path):
    root = tree(tmp_path / "root", "n/cat/1.png n/cat/._1.png n/Thumbs.db .DS_Store __MACOSX/n/cat/1.png")
    (tmp_path / "root/s").symlink_to(tree(tmp_path / "elsewhere", "cat/2.png"))
    (tmp_path / "root/n/cat/loop").symlink_to(root)
    dataset = read_folder(root)
    assert [each.path for each in dataset.records] == [
        "n/cat/1.png",
        "s/cat/2.png",
    ] and "over 4 " in dataset.notes[0]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("cat/ann/1.png dog/bob/2.png", "DATASET.LAYOUT"),
        ("n/cat/1.png s/Cat/2.png", "look like one"),
        ("n/cat/1.png s/cat/2.png s/cat./3.png", "look like one"),
        ("n/cat/1.png s/cat/2.png s/\uff43at/3.png", "look like one"),
        ("n/cat/1.png s/cat/2.png 3.png", "in no domain's folder"),
        ("train/a/1.png test/a/2.png samples/3.png", "beside 'samples'"),
        ("n/train/a/1.png n/test/a/2.png s/a/3.png", "beside 'a'"),
        ("n/a/1.png s/a/2.png test/a/3.png", "would be trained on"),
        ("a/images/1.png a/masks/1.png b/images/2.png b/masks/2.png", "masks"),
        ("n/a/1.png n/unknown/2.png", "DATASET.MISSING 'unknown'"),
        ("notes.txt", "holds no images"),
    ],
)
def test_an_ambiguous_folder_is_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        read_folder(tree(tmp_path, names))


def flags(toy):
    return ["--dataset-config-file", str(toy.file), "--root", str(toy.images), "DATASET.NAME", "folder"]


def test_data_check_finds_every_fault_in_one_pass(own_toy, capsys):
    assert main(["data", "check", *flags(own_toy)]) == 0
    assert "All 140 images can be used" in capsys.readouterr().out
    Image.open(own_toy.images / "photo/dog/0.png").save(own_toy.images / "sketch/horse/copy.bmp")
    for name in ("photo/dog/1.png", "cartoon/dog/1.png"):
        (own_toy.images / name).write_text("no image")
    assert main(["data", "check", *flags(own_toy)]) == 2
    text = capsys.readouterr().out
    assert "Broken images (2)" in text and "photo/dog/0.png (dog), sketch/horse/copy.bmp (horse)" in text
    assert "sketch/horse/copy.bmp (test)" in text


def test_data_check_finds_resized_and_resaved_copies(own_toy, capsys):
    picture = (
        Image.open(own_toy.images / "photo/dog/0.png").crop((0, 0, 5, 5)).resize((200, 150), Image.BICUBIC)
    )
    picture.save(own_toy.images / "photo/dog/0.png")
    picture.resize((120, 90)).save(own_toy.images / "sketch/dog/smaller.jpg", quality=80)
    assert main(["data", "check", *flags(own_toy)]) == 2
    text = capsys.readouterr().out
    assert "resized copies that a split may part (1)" in text and "smaller.jpg (test)" in text


def test_data_check_tries_every_target_that_a_study_would(own_toy, capsys):
    for number in range(3):
        write_image(own_toy.images / f"cartoon/unicorn/{number}.png", number)
    everything = ["DATASET.TARGET_DOMAINS", "[]", "DATASET.NUM_LABELED", "none"]
    assert main(["data", "check", *flags(own_toy), *everything]) == 2
    assert "With the target cartoon: No training image is labelled 'unicorn'" in capsys.readouterr().out


@pytest.mark.parametrize("store_gb", ["0", "1"])
def test_a_test_image_in_training_is_refused_on_own_data_and_counted_on_a_benchmark(
    own_toy, tmp_path, capsys, store_gb
):
    for number in range(4):
        shutil.copy(own_toy.images / f"photo/dog/{number}.png", own_toy.images / f"sketch/dog/{number}.png")
    words = ["--trainer", "FixMatch", "--output-dir", str(tmp_path / "a"), "DATALOADER.STORE_GB", store_gb]
    assert main(["train", *flags(own_toy), *words]) == 2
    assert "identical to training images" in capsys.readouterr().err and not (tmp_path / "a").exists()
    assert (
        own_toy.train(tmp_path / "b", settings={"DATALOADER.STORE_GB": store_gb})[
            "test_images_seen_in_training"
        ]
        == 4
    )


def test_two_classes_an_unlabelled_domain_and_no_test_set(toy, tmp_path):
    for number in range(24):
        write_image(tmp_path / "data" / ["n/cat", "n/dog", "s"][number % 3] / f"{number}.png", number)
    settings = {
        "NAME": "folder",
        "LAYOUT": "domains",
        "ROOT": tmp_path / "data",
        "TARGET_DOMAINS": [],
        "TEST_PERCENT": 0,
        "NUM_LABELED": None,
    }
    result = toy.train(tmp_path / "run", "MultiMatch", {"DATASET": settings})
    assert (result["test"], result["split"]["labeled"], result["split"]["unlabeled"]) == (None, 14, 8)


def test_an_image_past_the_limit_is_refused_before_it_is_decoded(tmp_path, monkeypatch):
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    monkeypatch.setattr(images, "_to_rgb", None)
    with pytest.raises(InputError, match="over 80,000,000 pixels"):
        images.load_image(tmp_path / "huge.png", images.Geometry(16, 16, "crop"))
