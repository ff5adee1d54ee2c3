import os
import sys

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from contrasort.configuration.errors import InputError
from contrasort.files.images import holds_images, read_images
from contrasort.files.links import folder_name, write_links
from support.tiny_images import encoded

PNG = encoded(Image.new("RGB", (4, 4), "red"))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def test_a_real_folder_is_listed_by_name_and_by_content(tmp_path):
    files = {
        "b/2024/IMG.JPG": PNG,
        "a/no_suffix": PNG,
        "a/broken.png": b"",
        "top.gif": PNG,
        "a/notes.txt": b"x",
    }
    clutter = {".DS_Store": b"x", "a/._IMG.JPG": b"x", "__MACOSX/a.png": PNG, ".thumbnails/a.png": PNG}
    found = read_images(write(tmp_path, files | clutter))

    assert found.table.column("path") == ["a/broken.png", "a/no_suffix", "b/2024/IMG.JPG", "top.gif"]
    assert found.images[2] == tmp_path / "b/2024/IMG.JPG"
    assert found.truth("folder") == ["a", "a", "b/2024", ""]
    assert "1 file(s) that are not images, such as a/notes.txt" in found.notes[0]
    assert "1 hidden" in found.notes[1]


def test_links_are_followed_but_never_in_a_circle(tmp_path):
    write(tmp_path, {"photos/real/a.png": PNG, "elsewhere/b.png": PNG})
    for name, target in {
        "loop": "photos",
        "alias": "photos/real",
        "more": "elsewhere",
        "gone.jpg": "x",
    }.items():
        (tmp_path / "photos" / name).symlink_to(tmp_path / target)
    assert read_images(tmp_path / "photos").names == ["gone.jpg", "more/b.png", "real/a.png"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_spelled_out(tmp_path):
    found = read_images(write(tmp_path, {os.fsdecode(b"caf\xe9.png"): PNG}))
    assert (found.names, found.images[0].read_bytes()) == (["caf\\xe9.png"], PNG)


def test_a_folder_without_images_or_classes_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no images.*notes\.txt"):
        read_images(write(tmp_path, {"notes.txt": b"x"}))
    found = read_images(write(tmp_path, {"a.png": PNG}))
    with pytest.raises(InputError, match="none is in a subfolder"):
        found.truth("folder")
    with pytest.raises(InputError, match="Use --truth folder"):
        found.truth("label")
    with pytest.raises(InputError, match="does not exist"):
        read_images(tmp_path / "missing")


def test_a_parquet_column_of_images_keeps_every_row(tmp_path):
    write(tmp_path, {"beside.png": PNG})
    cells = [{"bytes": PNG, "path": "a.png"}, None, {"bytes": None, "path": "beside.png"}]
    pyarrow.parquet.write_table(pyarrow.table({"label": [7, 8, 7], "img": cells}), tmp_path / "t.parquet")
    found = read_images(tmp_path / "t.parquet")

    assert list(found.images) == [PNG, None, tmp_path / "beside.png"]
    assert found.table.rows == [["7", "a.png"], ["8", ""], ["7", "beside.png"]]
    assert found.names == ["a.png", "row 2", "beside.png"]
    assert found.truth("Label") == ["7", "8", "7"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [(PNG, True), (b"words", False), ("a.png", False), ({"bytes": b"RIFF0000WAVE", "path": "a.wav"}, False)],
)
def test_only_encoded_images_make_a_table_one_of_images(tmp_path, cell, expected):
    pyarrow.parquet.write_table(pyarrow.table({"item": [cell]}), tmp_path / "t.parquet")
    assert holds_images(tmp_path / "t.parquet") is expected


def test_links_keep_namesakes_apart_and_are_not_read_again(tmp_path):
    found = read_images(write(tmp_path, dict.fromkeys(["a/x.png", "b/X.png", "c/x (2).png", "d/y.png"], PNG)))
    write_links(tmp_path / "out", found.images, [1, 1, 1, -1], ["cluster 0", "../../escape"])

    links = {path.relative_to(tmp_path / "out").as_posix(): path for path in (tmp_path / "out").glob("*/*")}
    assert {name: path.resolve().parent.name for name, path in links.items()} == {
        "1 .. .. escape/x.png": "a",
        "1 .. .. escape/X (2).png": "b",
        "1 .. .. escape/x (2) (2).png": "c",
        "unreadable/y.png": "d",
    }
    assert read_images(tmp_path).names == found.names


@given(st.text(max_size=300) | st.sampled_from(["..", "/etc", "a\\b", "CON", "C:", "\ud800"]))
def test_no_cluster_name_escapes_its_folder(name):
    folder = folder_name(3, name, digits=2)
    assert folder.startswith("03")
    assert not set(folder) & set("/\\:\0")
    assert len(folder.encode()) <= 255
