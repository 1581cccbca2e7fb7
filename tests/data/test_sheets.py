"""Sheets as clinics and spreadsheets make them: formats, placeholders, ids, one-hot labels and groups."""

import random

import pandas
import pytest
from toy import write_image

from dassl_ssdg import make_config
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.readers.grouping import join_groups
from dassl_ssdg.data.readers.manifest import read_manifest
from dassl_ssdg.engine.run_data import RunData


def read(folder, text, encoding="utf-8", **options):
    (folder / "sheet.csv").write_bytes(text.encode(encoding))
    return read_manifest(str(folder / "sheet.csv"), **options)


def labels(dataset):
    return [dataset.classes[each.label] if each.label >= 0 else None for each in dataset.records]


def with_labels(folder, names, **options):
    return read(
        folder, "path,label\n" + "".join(f"{at}.png,{name}\n" for at, name in enumerate(names)), **options
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "names", [["bénin", "nævus"], ["è", "ß"], ["Größe ≠ 1", "µ"], ["良性", "Меланома"], ["€", "ñ"]]
)
def test_encodings(tmp_path, encoding, names):
    names = [name.encode(encoding, "ignore").decode(encoding) or "x" * at for at, name in enumerate(names, 1)]
    assert labels(with_labels(tmp_path, names, encoding=encoding)) == names


def test_a_workbook_with_a_title_numbers_and_a_sheet_of_notes(tmp_path):
    rows = [
        ["Our images", None, None],
        [None] * 3,
        ["Path", "label", "patient"],
        [17, 1, 5],
        [18, 2.0, 5.0],
        [19, None, "NA"],
    ]
    with pandas.ExcelWriter(tmp_path / "sheet.xlsx") as book:
        for name, cells in {"notes": [["made in March"]], "images": rows}.items():
            pandas.DataFrame(cells).to_excel(book, sheet_name=name, header=False, index=False)
    write_image(tmp_path / "17.jpg", 0)
    dataset = read_manifest(str(tmp_path / "sheet.xlsx"))
    assert labels(dataset) == ["1", "2", None]
    assert [(each.path, each.group) for each in dataset.records] == [("17.jpg", "5"), ("18", "5"), ("19", "")]


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        ("a b unlabeled NaN -1 -1.0 #N/A", {}, ["a", "b", *[None] * 5]),
        ("-1 1", {}, ["-1", "1"]),
        ("- +", {}, ["-", "+"]),
        ("0 1 -1", {"missing": ("-1",)}, ["0", "1", None]),
        ("a NA na", {"missing": ("NA",)}, ["a", None, None]),
        ("a NA", {"exact_names": True}, ["a", "NA"]),
    ],
)
def test_placeholders_for_labels(tmp_path, names, options, expected):
    assert labels(with_labels(tmp_path, names.split(), **options)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\n1,a\n2,NA", r"label 'NA' \(line 3\).*MISSING.*EXACT_NAMES"),
        ("path,label\n1,0\n2,1\n3,-1", "label '-1'"),
        ("path,label,domain\n1,a,n\n2,b,unknown", "domain 'unknown'"),
        ("path,label,domain\n1,a,n\n2,b,NaN", "line 3: the domain is empty"),
        ("path,label\n1,a\nNA,b", "line 3: the path"),
        ("path,a,b\n1,1,0\n2,1,1", "line 3: a row must have 1 for one class"),
        ("path,a,b\n1,1,0\n2,0,0", "line 3: a row must have 1 for one class"),
        ("path,dx,male,female\n1,a,1,0", "DATASET.LABEL_COLUMN"),
        ("path,label,lesion\n" + "".join(f"{at},a,{at % 2}\n" for at in range(30)), "FIND_GROUPS off"),
    ],
    ids=range(9),
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_one_hot_labels(tmp_path):
    assert labels(read(tmp_path, "path,MEL,NV,UNK\n1,1.0,0.0,0.0\n2,0,1,0\n3,,,")) == ["MEL", "NV", None]
    assert labels(read(tmp_path, "path,a,b,age\n1,1,0,40\n2,0,1,1", one_hot_columns=("a", "b"))) == ["a", "b"]


def test_ids_are_found_in_other_folders_unless_two_files_fit(tmp_path):
    for seed, name in enumerate(["part_1/A.1.jpg", "part_2/B.PNG"]):
        write_image(tmp_path / "images" / name, seed)
    text = "path,label\nA.1,x\nB,y\n"
    assert [each.path for each in read(tmp_path, text).records] == [
        "images/part_1/A.1.jpg",
        "images/part_2/B.PNG",
    ]
    write_image(tmp_path / "masks/B.png", 9)
    with pytest.raises(InputError, match=r"images/part_2/B\.PNG or masks/B\.png.*IMAGE_DIR"):
        read(tmp_path, text)
    assert read(tmp_path, text, image_dir="images").records[1].path == "part_2/B.PNG"


@pytest.mark.parametrize("seed", range(10))
def test_rows_share_a_group_exactly_if_some_chain_of_columns_joins_them(seed):
    draw = random.Random(seed)
    columns = {name: [draw.choice(["", "NA", *map(str, range(25))]) for _ in range(30)] for name in "ab"}
    joined = {row: {row} for row in range(30)}
    for cells in columns.values():
        for one in range(30):
            for other in (row for row in range(30) if cells[row] == cells[one] not in ("", "NA")):
                joined |= dict.fromkeys(members := joined[one] | joined[other], members)
    groups = join_groups(columns, 30)
    for row, group in enumerate(groups):
        assert joined[row] == ({at for at, each in enumerate(groups) if each == group} if group else {row})


def test_ham10000s_own_sheet_and_a_lesion_that_two_clinics_saw(tmp_path):
    lines = ["lesion_id,image_id,dx,dx_type,age,sex,localization,dataset"]
    for number in range(90):
        write_image(tmp_path / f"ham10000/HAM10000_images_part_{number % 2}/ISIC_{number}.jpg", number)
        lesion = 0 if number == 89 else number // 2
        lines.append(
            f"HAM_{lesion},ISIC_{number},{['nv', 'mel'][lesion % 2]},histo,,unknown,unknown,c{number // 30}"
        )
    (tmp_path / "ham10000/HAM10000_metadata").write_text("\n".join(lines))
    split = RunData(
        make_config("FixMatch", "ham64", {"DATASET": {"ROOT": tmp_path, "TARGET_DOMAINS": "c2"}})
    ).split
    assert split.notes == ["Set aside 2 source images of groups that a target domain has too."]
    assert [len(split.labeled + split.unlabeled + split.val), len(split.test)] == [58, 30]
