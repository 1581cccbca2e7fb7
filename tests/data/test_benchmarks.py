import http.server
import json
import shutil
import threading
import time
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from toy import write_image

from dassl_ssdg import make_config
from dassl_ssdg.cli import main
from dassl_ssdg.data import download
from dassl_ssdg.engine.run_data import RunData

TREES = {
    "office_home": ("office_home_dg", "art clipart product real_world", "train val"),
    "vlcs": ("VLCS", "CALTECH LABELME PASCAL SUN", "train crossval test"),
    "digits_dg": ("digits_dg", "mnist mnist_m svhn syn", "train val"),
}


def write_tree(root, name):
    """Two images of each class in each portion, but the first domain lacks the first class."""
    folder, domains, portions = TREES[name]
    for place, domain in enumerate(domains.split()):
        for portion in portions.split():
            for label in ["Alarm_Clock", "Bed", "TV"][not place :]:
                for file in ("1.jpg", "2.JPG"):
                    write_image(root / folder / domain / portion / label / file, 0)


def data(root, name, target, **settings):
    overrides = {"ROOT": root, "TARGET_DOMAINS": target, "LABELS_PER_CLASS": 1} | settings
    return RunData(make_config("FixMatch", name, {"DATASET": overrides}))


@pytest.mark.parametrize(
    ("name", "target", "sizes"),
    [
        ("office_home", "art", [9, 9, 18, 8]),
        ("vlcs", "caltech", [9, 9, 18, 4]),
        ("digits_dg", "mnist", [9, 9, 18, 8]),
    ],
)
def test_a_benchmarks_sets_and_classes(tmp_path, name, target, sizes):
    write_tree(tmp_path, name)
    split = data(tmp_path, name, target).split
    assert list(map(len, split.sets.values())) == sizes
    assert {(each.path.split("/")[2], each.label) for each in split.test} == {("Bed", 1), ("TV", 2)}


def test_an_old_office_home_split_with_numbered_classes(tmp_path):
    write_tree(tmp_path, "office_home")
    folders = ["000_Alarm_Clock", "001_Bed", "002_TV"]
    lists = {
        key: [
            [f"{domain}/train/{name}/{file}", label, domain]
            for domain in ("clipart", "product", "real_world")
            for label, name in enumerate(folders)
        ]
        for key, file in {"train_x": "2.JPG", "train_u": "1.jpg"}.items()
    }
    (tmp_path / "office_home_dg/splits_ssdg").mkdir()
    (tmp_path / "office_home_dg/splits_ssdg/art_nlab9_seed1.json").write_text(json.dumps(lists))
    split = data(tmp_path, "office_home", "art").split
    assert split.label_origin != "drawn" and {each.path[-5:] for each in split.labeled} == {"2.JPG"}


def test_mini_domainnet_has_no_validation_and_a_class_with_no_painting(tmp_path):
    (tmp_path / "domainnet/splits_mini").mkdir(parents=True)
    for domain in ("clipart", "painting", "real", "sketch"):
        for portion in ("train", "test"):
            labels = list(enumerate(["ant", "The_Eiffel_Tower"]))[
                (domain, portion) == ("painting", "train") :
            ]
            lines = [
                f"{domain}/{name}/{portion}{number}.jpg {label}\n"
                for label, name in labels
                for number in range(10)
            ]
            (tmp_path / f"domainnet/splits_mini/{domain}_{portion}.txt").write_text("".join(lines))
    found = data(tmp_path, "mini_domainnet", "real")
    assert list(map(len, found.split.sets.values())) == [5, 45, 0, 40] and found.dataset.classes == [
        "ant",
        "The_Eiffel_Tower",
    ]


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/stalled.zip":
            time.sleep(1.5)
        elif self.path == "/dropping.zip":
            self.send_a_part()
        else:
            super().do_GET()

    def send_a_part(self):
        """The connection drops half way, unless the request says where to go on."""
        content = Path(self.directory, "whole.zip").read_bytes()
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(content[start:] if start else content[: len(content) // 2])


@pytest.fixture
def server(toy, tmp_path, monkeypatch):
    served = tmp_path / "served"
    whole = shutil.make_archive(served / "whole", "zip", toy.root, "pacs")
    with zipfile.ZipFile(whole, "a") as archive:
        archive.writestr("pacs/notes", bytes(2**21))  # more than the pieces in which a download is saved
    (served / "cut.zip").write_bytes((served / "whole.zip").read_bytes()[:9000])
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(served / "lacking.zip", "w") as lacking:
        for name in source.namelist():
            lacking.writestr(name.replace("pacs/images/photo/dog/1", "../../../outside"), source.read(name))
    monkeypatch.setitem(download.ARCHIVES, "pacs", replace(download.ARCHIVES["pacs"], images=140))
    monkeypatch.setattr(download, "TIME_OUT_SECONDS", 1)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_get_unpacks_checks_and_then_leaves_it_alone(server, tmp_path, capsys):
    for name in ("whole", "absent"):
        assert (
            main(["data", "get", "pacs", "--root", str(tmp_path / "root"), "--from", f"{server}/{name}.zip"])
            == 0
        )
        assert "140 images in 7 classes" in capsys.readouterr().out
    assert [path.name for path in (tmp_path / "root").iterdir()] == ["pacs"]


@pytest.mark.parametrize("name", ["absent", "cut", "lacking", "stalled"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, tmp_path, capsys, name):
    assert (
        main(["data", "get", "pacs", "--root", str(tmp_path / "root"), "--from", f"{server}/{name}.zip"]) == 2
    )
    assert f"so that {tmp_path / 'root/pacs'} exists" in capsys.readouterr().err
    assert not any((tmp_path / "root").iterdir()) and not list(tmp_path.glob("outside*"))


def test_a_cut_download_goes_on_and_the_published_splits_replace_no_file(server, tmp_path, capsys):
    root = ["--root", str(tmp_path / "root"), "--from"]
    assert [main(["data", "get", "pacs", *root, f"{server}/dropping.zip"]) for _ in range(2)] == [2, 0]
    assert "data get pacs_splits" in capsys.readouterr().out
    assert [path.name for path in (tmp_path / "root").iterdir()] == ["pacs"]
    for seeds, content in (([1], "mine"), ([1, 2], "theirs")):
        with zipfile.ZipFile(tmp_path / "splits.zip", "w") as archive:
            for seed in seeds:
                archive.writestr(f"any/photo_nlab210_seed{seed}.json", content)
        assert main(["data", "get", "pacs_splits", *root, str(tmp_path / "splits.zip")]) == 0
    assert [path.read_text() for path in sorted(tmp_path.glob("root/pacs/splits_ssdg/*"))] == [
        "mine",
        "theirs",
    ]


def test_dassls_names_for_the_plain_trainer_and_the_benchmarks():
    for theirs, ours in {"SSDGPACS": "PACS", "SSDGOfficeHome": "OfficeHome"}.items():
        config = make_config("Vanilla", "pacs", {"DATASET.NAME": theirs})
        assert ("Supervised", ours) == (config.TRAINER.NAME, config.DATASET.NAME)
