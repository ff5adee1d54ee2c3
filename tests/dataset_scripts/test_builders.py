"""The builders, on small model-written files in each set's native format."""

import dataclasses
import functools
import hashlib
import io
import json
import shutil
import tarfile
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image

from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts import BENCHMARKS, load_benchmark
from contrasort.dataset_scripts.builders import downloading, newswire
from contrasort.dataset_scripts.builders.images import ImageNetDogs
from contrasort.dataset_scripts.registry import Download


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def tgz(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def png(shade=0):
    buffer = io.BytesIO()
    Image.new("L", (2, 2), shade).save(buffer, "PNG")
    return buffer.getvalue()


def all_rows(splits):
    return [row for rows in splits.values() for row in rows]


@pytest.mark.parametrize("inner", ["", "short_text", "short_text/stackoverflow"])
def test_short_texts_are_found_from_the_root_or_their_own_folder(tmp_path, inner):
    write(tmp_path, {"short_text/stackoverflow/stackoverflow_true_text": '18\t"Why LINQ?\t\r\n3\tNA\t\r\n'})

    rows = load_benchmark("stackoverflow", data_dir=tmp_path / inner)["train"].to_list()

    assert rows == [{"text": '"Why LINQ?', "label": "18"}, {"text": "NA", "label": "3"}]


def test_the_cache_follows_the_content(tmp_path):
    for text in ("rain", "snow"):  # Of one length.
        write(tmp_path, {"T": f"1\t{text}\n"})
        assert load_benchmark("googlenews-t", data_dir=tmp_path)["train"][0]["text"] == text


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("tweets", {}, "No data set is named"),
        ("tweet", {}, "was not found"),
        ("googlenews-s", {"S": "1\tfine\nno tab\n"}, "Line 2 of S has no tab"),
        ("googlenews-s", {"S": ""}, "no rows"),
        ("clinc150", {"data_full.json": "{", "domains.json": "{}"}, "Cannot read CLINC150"),
        ("cifar10", {"cifar-10-batches-py/data_batch_1": "x"}, "binary .not Python. version"),
        ("cifar100", {"coarse_label_names.txt": "a", "train.bin": "abc", "test.bin": "abc"}, "cut short"),
    ],
)
def test_unusable_folders_are_explained(tmp_path, name, files, message):
    with pytest.raises(InputError, match=message):
        load_benchmark(name, data_dir=write(tmp_path, files))


def test_a_licensed_set_asks_for_a_folder():
    with pytest.raises(InputError, match="--data-dir"):
        load_benchmark("nyt")


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Make a benchmark download one file from a loopback server."""
    server = HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def point(name, file, content):
        checksum = "sha256:" + hashlib.sha256(content).hexdigest()
        downloads = (Download(f"http://127.0.0.1:{server.server_port}/{file}", checksum),)
        monkeypatch.setitem(BENCHMARKS, name, dataclasses.replace(BENCHMARKS[name], downloads=downloads))

    yield point
    server.shutdown()
    server.server_close()


def test_a_download_is_verified_and_then_kept(tmp_path, serve):
    serve("googlenews-ts", "TS", b"1\twhole\n")
    with pytest.raises(InputError, match="Cannot download"):
        load_benchmark("googlenews-ts")
    write(tmp_path, {"TS": "1\twho"})
    with pytest.raises(InputError, match="checksum"):
        load_benchmark("googlenews-ts")

    write(tmp_path, {"TS": "1\twhole\n"})
    load_benchmark("googlenews-ts")
    (tmp_path / "TS").unlink()
    assert load_benchmark("googlenews-ts")["train"][0]["text"] == "whole"


def test_clinc_has_domains_and_an_out_of_scope_split(tmp_path):
    data = {key: [[f"{key} text", "pay_bill"]] for key in ("train", "val", "test")}
    data["oos_test"] = [["odd one", "oos"]]
    write(
        tmp_path, {"data/data_full.json": json.dumps(data), "data/domains.json": '{"banking": ["pay_bill"]}'}
    )

    splits = load_benchmark("clinc150", data_dir=tmp_path)

    assert splits["validation"][0] == {"text": "val text", "label": "pay_bill", "domain": "banking"}
    assert splits["out_of_scope"][0] == {"text": "odd one", "label": "oos", "domain": "oos"}


def test_wos_gives_each_code_its_commonest_name_and_splits_64_16_20(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Y1", "Y2", "Y", "Domain", "area", "keywords", "Abstract"])
    for n in range(25):
        book.active.append(
            [4, 4, 9, "Civil ", " Water Pollution  " if n else " Bamboo", "k", f"Abstract {n}"]
        )
    (tmp_path / "Meta-data").mkdir()
    book.save(tmp_path / "Meta-data/Data.xlsx")

    splits = load_benchmark("wos", data_dir=tmp_path)

    assert splits.num_rows == {"train": 16, "validation": 4, "test": 5}
    assert {row["text"] for row in all_rows(splits)} == {f"abstract {n}" for n in range(25)}
    assert all(row["labels"] == ["Civil > Water Pollution"] for row in all_rows(splits))


def test_amazon_keeps_each_product_in_one_split(tmp_path):
    lines = [f"P{n % 40},Toy {n % 40},review {n},toys,games,cards\n" for n in range(80)]
    write(tmp_path, {"data.csv": "productId,Title,Text,Cat1,Cat2,Cat3\n" + "".join(lines)})

    splits = load_benchmark("amazon", data_dir=tmp_path)

    assert len(all_rows(splits)) == 80
    assert sum(len({text.split()[1] for text in rows["text"]}) for rows in splits.values()) == 40
    assert splits["test"][0]["labels"] == ["toys > games > cards"]


def test_nyt_keeps_the_deepest_labels_that_its_taxonomy_knows(tmp_path):
    def article(number):
        return f"""<nitf><head>
            <classifier type="taxonomic_classifier">Top/News</classifier>
            <classifier type="taxonomic_classifier">Top/News/World/Atlantis</classifier>
            <classifier type="taxonomic_classifier">Top/Unknown</classifier>
            <classifier type="descriptor">Top/Opinion</classifier></head><body>
            <block class="lead_paragraph"><p>Lead.</p></block>
            <block class="full_text"><p>Lead.</p><p>Story {number}.</p></block></body></nitf>""".encode()

    files = {
        f"idnewnyt_{s}.json": f"Nytimes/2003/{n}.xml\n" for n, s in enumerate(("train", "val", "test"), 1)
    }
    files["nyt.taxonomy"] = "Root\tTop/News\tTop/Opinion\nTop/News\tTop/News/World\n"
    files["nyt_corpus/data/2003/01.tgz"] = tgz({f"01/05/000000{n}.xml": article(n) for n in (1, 2, 9)})
    files |= {f"Nytimes/2003/{n}.xml": article(n) for n in (2, 3)}

    rows = all_rows(load_benchmark("nyt", data_dir=write(tmp_path, files)))

    assert rows == [{"text": f"Lead. Story {n}.", "labels": ["News > World"]} for n in (1, 2, 3)]


def test_rcv1_trains_on_its_first_stories_and_derives_paths_from_codes(tmp_path, monkeypatch):
    monkeypatch.setattr(newswire, "RCV1_TRAINING_STORIES", 10)
    ids = range(95, 107)
    with zipfile.ZipFile(tmp_path / "19960820.zip", "w") as day:
        for n in ids:
            day.writestr(f"{n}newsML.xml", f"<newsitem><text><p>Story</p><p>{n}</p></text></newsitem>")
    topics = "".join(f"{code} {n} 1\n" for n in ids for code in ("C15", "C151", "CCAT", "GCAT", "GSPO"))
    write(tmp_path, {"rcv1v2-ids.dat": "\n".join(map(str, ids)), "rcv1-v2.topics.qrels": topics})

    splits = load_benchmark("rcv1", data_dir=tmp_path)

    assert splits.num_rows == {"train": 9, "validation": 1, "test": 2}
    assert splits["test"][0] == {"text": "Story 105", "labels": ["CCAT > C15 > C151", "GCAT > GSPO"]}
    write(tmp_path, {"codes/topic_codes.txt": ";A comment\nGCAT\tGOVERNMENT/SOCIAL\nGSPO\tSPORTS\n"})
    assert load_benchmark("rcv1", data_dir=tmp_path)["test"][0]["labels"][1] == "GOVERNMENT/SOCIAL > SPORTS"


def test_reuters_follows_modapte(tmp_path):
    def story(side, topics, flag="YES"):
        return (
            f'<REUTERS TOPICS="{flag}" LEWISSPLIT="{side}"><TOPICS>{topics}</TOPICS>'
            "<PLACES><D>uk</D></PLACES>"
            "<TEXT>&#2;<TITLE>ACME &lt;AC></TITLE><DATELINE>YORK -</DATELINE>"
            "<BODY>Up.\n&#3;</BODY></TEXT></REUTERS>"
        )

    stories = story("TRAIN", "<D>earn</D>") * 10 + story("TEST", "<D>cocoa</D><D>ship</D>")
    stories += story("TEST", "") + story("NOT-USED", "<D>earn</D>") + story("TEST", "<D>earn</D>", "BYPASS")

    splits = load_benchmark("reuters21578", data_dir=write(tmp_path, {"reut2-000.sgm": stories}))

    assert splits.num_rows == {"train": 9, "validation": 1, "test": 1}
    assert splits["test"][0] == {"text": "ACME <AC> Up.", "labels": ["Commodity > cocoa", "Shipping"]}


def test_cifar10_is_downloaded_unpacked_and_merged(tmp_path, serve):
    record = bytearray(1 + 3072)
    record[0], record[1 + 1024 + 2 * 32 + 5] = 1, 200  # Green, in row 2 and column 5.
    names = [*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin"]
    files = dict.fromkeys(names, bytes(record)) | {"batches.meta.txt": b"airplane\nautomobile\n\n"}
    archive = tgz({f"cifar-10-batches-bin/{name}": content for name, content in files.items()})
    write(tmp_path, {"cifar.tar.gz": archive})
    serve("cifar10", "cifar.tar.gz", archive)

    rows = load_benchmark("cifar10")["train"]

    assert list(rows["label"]) == ["automobile"] * 6
    assert rows[0]["image"].getpixel((5, 2)) == (0, 200, 0)


def test_cifar100_uses_superclasses(tmp_path):
    record = bytes([1, 77, 9]) + bytes(3071)
    write(tmp_path, {"coarse_label_names.txt": "fish\ntrees\n", "train.bin": record, "test.bin": record})

    row = load_benchmark("cifar100", data_dir=tmp_path)["train"][1]

    assert (row["label"], row["image"].getpixel((0, 0))) == ("trees", (9, 0, 0))


def test_stl10_is_stored_by_column_and_has_unlabelled_images(tmp_path):
    pixels = np.zeros(3 * 96 * 96, np.uint8)
    pixels[5 * 96 + 2] = 200  # Red, in column 5 and row 2.
    files = {f"{part}_X.bin": pixels.tobytes() for part in ("train", "test", "unlabeled")}
    files |= {"train_y.bin": b"\x01", "test_y.bin": b"\x02", "class_names.txt": "airplane\nbird\n"}
    write(tmp_path / "stl10_binary", files)

    splits = load_benchmark("stl10", data_dir=tmp_path)

    assert list(splits["train"]["label"]) == ["airplane", "bird"]
    assert list(splits["unlabelled"]["label"]) == [None]
    assert splits["unlabelled"][0]["image"].getpixel((5, 2)) == (200, 0, 0)


def test_class_folders_merge_train_and_test(tmp_path):
    write(
        tmp_path, dict.fromkeys(["train/a/1.png", "train/b/1.png", "test/a/2.png", "unlabeled/3.png"], png())
    )

    splits = load_benchmark("stl10", data_dir=tmp_path)

    assert sorted(splits["train"]["label"]) == ["a", "a", "b"]
    assert len(splits["unlabelled"]) == 1


def test_tiny_imagenet_takes_only_its_training_images(tmp_path):
    names = ["train/n01/images/a.JPEG", "train/n02/images/b.JPEG", "val/images/c.JPEG", "test/images/d.JPEG"]
    write(tmp_path / "tiny-imagenet-200", dict.fromkeys(names, png()) | {"train/n01/n01_boxes.txt": ""})

    assert list(load_benchmark("tiny-imagenet", data_dir=tmp_path)["train"]["label"]) == ["n01", "n02"]


def test_imagenet_subsets_take_the_papers_synsets_or_the_users(tmp_path):
    dogs = ImageNetDogs.synsets.split()
    write(tmp_path, {f"train/{synset}/a.JPEG": png() for synset in [*dogs, "n01", "n02"]})
    assert list(load_benchmark("imagenet-dogs", data_dir=tmp_path)["train"]["label"]) == dogs

    write(tmp_path, {"synsets.txt": "n01\nn02\n"})
    assert list(load_benchmark("imagenet10", data_dir=tmp_path)["train"]["label"]) == ["n01", "n02"]


@pytest.mark.parametrize(
    ("name", "rows"),
    {
        "agnews": 8000,
        "searchsnippets": 12340,
        "stackoverflow": 20000,
        "biomedical": 20000,
        "googlenews-ts": 11109,
        "googlenews-t": 11108,
        "googlenews-s": 11108,
        "tweet": 2472,
    }.items(),
)
def test_real_short_texts_have_the_papers_sizes_and_the_pinned_checksums(data_folder, name, rows):
    benchmark = BENCHMARKS[name]
    train = load_benchmark(name, data_dir=data_folder)["train"]

    assert (len(train), len(train.unique("label"))) == (rows, benchmark.num_classes)
    content = (data_folder / benchmark.location).read_bytes()
    assert benchmark.downloads[0].checksum == "sha256:" + hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize("name", ["wos", "amazon", "reuters21578"])
def test_real_taxonomies_have_the_stated_number_of_nodes(data_folder, name):
    rows = all_rows(load_benchmark(name, data_dir=data_folder))
    paths = {tuple(label.split(" > ")) for row in rows for label in row["labels"]}

    assert len({path[: n + 1] for path in paths for n in range(len(path))}) == BENCHMARKS[name].num_classes


def test_rcv1s_codes_give_its_real_taxonomy(data_folder):
    lines = (data_folder / "hierarchical/taxonomies/rcv1.taxonomy").read_text().splitlines()
    parents = {child: line.split()[0] for line in lines for child in line.split()[1:]}

    assert {code: ["Root", *newswire._lineage(code, set(parents))][-2] for code in parents} == parents


def test_an_archive_unpacks_on_a_python_without_tar_filters(tmp_path, monkeypatch):
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows" / "a.txt").write_text("a")
    archive, unpack = shutil.make_archive(tmp_path / "set", "gztar", tmp_path / "rows"), shutil.unpack_archive
    monkeypatch.delattr("tarfile.data_filter", raising=False)
    monkeypatch.setattr(shutil, "unpack_archive", lambda path, folder: unpack(path, folder))

    downloading._unpack(Path(archive))

    assert (tmp_path / "a.txt").read_text() == "a"
