from collections import Counter

import pytest

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.readers.demo import read_demo
from dassl_ssdg.data.readers.isic import read_isic
from dassl_ssdg.data.readers.pacs import read_pacs

HEADER = "image,MEL,NV,BCC,AK,BKL,DF,VASC,SCC,UNK\n"
ISIC = {
    "ISIC_2019_Training_GroundTruth.csv": HEADER
    + "a,0.0,1.0,0,0,0,0,0,0,0\nb_downsampled,1,0,0,0,0,0,0,0,0\n",
    "ISIC_2019_Training_Metadata.csv": "image,lesion_id,sex\na,HAM_1,male\nb_downsampled,,\n",
    "ISIC_2019_Test_GroundTruth.csv": HEADER + "c,0,0,0,0,0,0,0,1,0\nd,0,0,0,0,0,0,0,0,1\n",
    "HAM10000_metadata.csv": "image_id,dataset\na,rosendahl\n",
}


@pytest.fixture
def isic(tmp_path):
    (tmp_path / "isic2019").mkdir()
    for name, text in ISIC.items():
        (tmp_path / "isic2019" / name).write_text(text)
    return tmp_path


def test_isic_labels_groups_and_unknowns(isic):
    dataset = read_isic(isic)
    assert [(each.path, each.label, each.portion, each.group) for each in dataset.records] == [
        ("ISIC_2019_Training_Input/a.jpg", 1, "train", "HAM_1"),
        ("ISIC_2019_Training_Input/b_downsampled.jpg", 0, "train", ""),
        ("ISIC_2019_Test_Input/c.jpg", 7, "test", ""),
    ]
    assert dataset.notes == ["Passed over 1 images of the class UNK."]
    assert read_isic(isic, "source").domains == ["HAM", "unknown"]
    assert read_isic(isic, "site").domains == ["rosendahl", "unknown"]


def test_isic_refuses_two_diagnoses(isic):
    (isic / "isic2019/ISIC_2019_Training_GroundTruth.csv").write_text(HEADER + "a,1,1,0,0,0,0,0,0,0\n")
    with pytest.raises(InputError, match="the row of a"):
        read_isic(isic)


def test_pacs_lists_as_windows_saves_them(own_toy):
    clean = read_pacs(own_toy.root).records
    assert (clean[0].label, clean[-1].label) == (0, 6)
    for path in own_toy.lists.iterdir():
        path.write_bytes(
            b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n\r\n").replace(b"/", b"\\")
        )
    assert read_pacs(own_toy.root).records == clean


def test_the_demo_deals_each_digit_to_one_domain():
    records = read_demo().records
    assert len({each.path.rpartition("/")[2] for each in records}) == len(records) == 1797
    assert min(Counter((each.domain, each.label) for each in records).values()) >= 43
