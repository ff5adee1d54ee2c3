"""What is known about each benchmark, without importing its builder."""

from dataclasses import dataclass
from typing import Literal

from contrasort.configuration.errors import InputError


@dataclass(frozen=True)
class Download:
    """A file of the publisher's. `checksum` is `algorithm:hex digest`."""

    url: str
    checksum: str


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A benchmark data set.

    Attributes:
        num_classes: Classes of the full set; for a taxonomy, its nodes at all levels.
        publishable: False where the terms forbid passing the data on.
        builder: `module.Class` in `contrasort.dataset_scripts.builders`.
        location: Its usual place in a folder that holds several sets.
        downloads: Empty where the user must supply the files.
        license: The Hub's identifier for `terms`.
        checked_on: The files that its builder has been run on.
    """

    title: str
    kind: Literal["short_text", "hierarchical", "images"]
    num_classes: int
    credit: str
    terms: str
    builder: str
    location: str
    publishable: bool = True
    downloads: tuple[Download, ...] = ()
    license: str = "other"
    checked_on: str = "small model-written files in the native format; the full set was not run"


_RAKIB = (
    "https://raw.githubusercontent.com/rashadulrakib/short-text-clustering-enhancement/"
    "f363b66e6fd51f9dd1db679d2a9ce55538ab9868/data/"
)
_CLINC = "https://raw.githubusercontent.com/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data/"
_CIFAR = "https://www.cs.toronto.edu/~kriz/"
_CONVERTED = (
    "a converted copy, and on small model-written files in the native format; the native set was not run"
)
_NO_LICENCE = "The publisher states no licence. Cite the authors."
_IMAGENET = "ImageNet's terms of access: non-commercial research and education only."


def _short_text(title: str, num_classes: int, origin: str, file: str, sha256: str) -> Benchmark:
    return Benchmark(
        title=title,
        kind="short_text",
        num_classes=num_classes,
        credit=f"Rakib et al. 2020, after {origin}",
        terms="Research use.",
        builder="short_text.ShortText",
        location=f"short_text/{file}",
        downloads=(Download(_RAKIB + file, f"sha256:{sha256}"),),
        checked_on="the full set",
    )


def _images(
    title: str, num_classes: int, credit: str, builder: str, location: str, *urls: Download
) -> Benchmark:
    from_imagenet = "ImageNet" in title
    return Benchmark(
        title=title,
        kind="images",
        num_classes=num_classes,
        credit=credit,
        terms=_IMAGENET if from_imagenet else _NO_LICENCE,
        publishable=not from_imagenet,
        builder=f"images.{builder}",
        location=f"images/{location}",
        downloads=urls,
        license="other" if from_imagenet else "unknown",
    )


BENCHMARKS: dict[str, Benchmark] = {
    "agnews": _short_text(
        "AgNews",
        4,
        "Zhang and LeCun 2015",
        "agnewsdataraw-8000",
        "9a3ecfb3d5daef1cdef2fa1cc23d1f1c23784220116c39072d6d8422f5781c06",
    ),
    "searchsnippets": _short_text(
        "SearchSnippets",
        8,
        "Phan et al. 2008",
        "search_snippets/search_snippets_true_text",
        "e39dbcb5d956c2a34d1a68727c18b05646dfd4921857f7f61beccf6481e94787",
    ),
    "stackoverflow": _short_text(
        "StackOverflow",
        20,
        "Xu et al. 2017",
        "stackoverflow/stackoverflow_true_text",
        "e683a764d1c05828ee13828695fb273c3d61991b853af716da383061356e9ff5",
    ),
    "biomedical": _short_text(
        "Biomedical",
        20,
        "Xu et al. 2017",
        "biomedical/biomedical_true_text",
        "a52cc072e35bfac1a971880ff3222239438cea24571b8910dd549f1831b34a04",
    ),
    "googlenews-ts": _short_text(
        "GoogleNews-TS",
        152,
        "Yin and Wang 2016",
        "TS",
        "a2bd94663542b849477b0a2a95a23626a7c8af50d50978056159997ddd800065",
    ),
    "googlenews-t": _short_text(
        "GoogleNews-T",
        152,
        "Yin and Wang 2016",
        "T",
        "4b4a5feeaa35e7e96e08203fe44f0b5b136c7d1e01eba3a282d25ae4ecae8f8c",
    ),
    "googlenews-s": _short_text(
        "GoogleNews-S",
        152,
        "Yin and Wang 2016",
        "S",
        "004e6210fbfcd11414f27b8bb6a83df6051bb8449c063b9d77955e2df0294082",
    ),
    "tweet": _short_text(
        "Tweet",
        89,
        "Yin and Wang 2016",
        "tweet-original-order.txt",
        "bd63058a56d4b2ff35eca50db6fdbdf51d4dbc222e16604cbcaad813c2831479",
    ),
    "clinc150": Benchmark(
        title="CLINC150",
        kind="short_text",
        num_classes=150,
        credit="Larson et al. 2019",
        terms="CC BY 3.0.",
        license="cc-by-3.0",
        builder="short_text.Clinc",
        location="clinc150",
        downloads=(
            Download(
                _CLINC + "data_full.json",
                "sha256:36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0",
            ),
            Download(
                _CLINC + "domains.json",
                "sha256:b947b579d3b8e74b06f93b01083d8efaff2888b43a3e362533bd88a6e1211b3a",
            ),
        ),
        checked_on=_CONVERTED,
    ),
    "wos": Benchmark(
        title="WOS-46985",
        kind="hierarchical",
        num_classes=141,
        credit="Kowsari et al. 2017; Mendeley Data 9rw3vkcfy4",
        terms="CC BY 4.0.",
        license="cc-by-4.0",
        builder="tabular.WebOfScience",
        location="hierarchical/wos",
        checked_on="a converted sample and 100 native rows; the full set was not run",
    ),
    "nyt": Benchmark(
        title="The New York Times Annotated Corpus",
        kind="hierarchical",
        num_classes=166,
        credit="The New York Times; taxonomy and splits of Zhou et al. 2020",
        terms="Licensed by the Linguistic Data Consortium as LDC2008T19.",
        publishable=False,
        builder="newswire.NewYorkTimes",
        location="hierarchical/nyt",
    ),
    "rcv1": Benchmark(
        title="RCV1-V2",
        kind="hierarchical",
        num_classes=103,
        credit="Reuters; Lewis et al. 2004",
        terms="Licensed through NIST.",
        publishable=False,
        builder="newswire.Rcv1",
        location="hierarchical/rcv1",
    ),
    "amazon": Benchmark(
        title="Amazon product reviews",
        kind="hierarchical",
        num_classes=522,
        credit="The Kaggle set 'Hierarchical text classification', from McAuley and Leskovec's reviews",
        terms="Research use.",
        builder="tabular.Amazon",
        location="hierarchical/amazon",
        checked_on=_CONVERTED,
    ),
    "reuters21578": Benchmark(
        title="Reuters-21578",
        kind="hierarchical",
        num_classes=123,
        credit="Lewis 1997, Reuters and Carnegie Group",
        terms="Reuters' copyright; research only.",
        publishable=False,
        builder="reuters21578.Reuters21578",
        location="hierarchical/reuters21578",
        checked_on=_CONVERTED,
    ),
    "cifar10": _images(
        "CIFAR-10",
        10,
        "Krizhevsky 2009",
        "Cifar10",
        "cifar10",
        Download(_CIFAR + "cifar-10-binary.tar.gz", "md5:c32a1d4ab5d03f1284b67883e8d87530"),
    ),
    "cifar100": _images(
        "CIFAR-100 superclasses",
        20,
        "Krizhevsky 2009",
        "Cifar100",
        "cifar100",
        Download(_CIFAR + "cifar-100-binary.tar.gz", "md5:03b5dce01913d631647c71ecec9e9cb8"),
    ),
    "stl10": _images(
        "STL-10",
        10,
        "Coates et al. 2011",
        "Stl10",
        "stl10",
        Download(
            "http://ai.stanford.edu/~acoates/stl10/stl10_binary.tar.gz",
            "md5:91f7769df0f17e558f3565bffb0c7dfb",
        ),
    ),
    "imagenet10": _images("ImageNet-10", 10, "Deng et al. 2009; Chang et al. 2017", "ImageNet10", "imagenet"),
    "imagenet-dogs": _images(
        "ImageNet-Dogs", 15, "Deng et al. 2009; Chang et al. 2017", "ImageNetDogs", "imagenet"
    ),
    "tiny-imagenet": _images(
        "Tiny-ImageNet",
        200,
        "Stanford's course CS231n, from Deng et al. 2009",
        "TinyImageNet",
        "tiny-imagenet",
        Download("http://cs231n.stanford.edu/tiny-imagenet-200.zip", "md5:90528d7ca1a48142e341f4ef8d21d0de"),
    ),
}


def find_benchmark(name: str) -> Benchmark:
    if name not in BENCHMARKS:
        raise InputError(f"No data set is named {name!r}. Choose from: {', '.join(BENCHMARKS)}.")
    return BENCHMARKS[name]
