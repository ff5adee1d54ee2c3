import tomllib
from pathlib import Path

import contrasort

ROOT = Path(__file__).parents[2]


def test_every_source_and_data_file_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    packages, needed, shipped = {}, set(), set()
    for package, folder in listed["package-dir"].items():
        for path in (ROOT / folder).rglob("__init__.py"):
            packages[".".join([package, *path.parent.relative_to(ROOT / folder).parts])] = path.parent
        kinds = ("*.py", "*.yaml", "*.jinja", "*.html", "*.js", "*.css", "*.csv", "*.png", "py.typed")
        needed |= {path for kind in kinds for path in (ROOT / folder).rglob(kind)}
    assert sorted(packages) == listed["packages"]
    for package, folder in packages.items():
        shipped |= {
            path
            for pattern in ["*.py", *listed["package-data"].get(package, [])]
            for path in folder.glob(pattern)
        }
    assert needed <= shipped


def test_files_that_travel_flat_have_different_names():
    names = [
        path.name for folder in ("modeling", "configuration") for path in (ROOT / folder).rglob("[!_]*.py")
    ]
    assert len(names) == len(set(names))


def test_every_public_name_resolves_and_is_in_the_reference():
    reference = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for name in contrasort.__all__:
        assert getattr(contrasort, name).__name__ == name
        assert f"`{name}" in reference
