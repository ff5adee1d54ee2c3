import ast
import re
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


def test_an_editor_sees_the_same_public_names_as_a_program():
    tree = ast.parse((ROOT / "interface" / "__init__.py").read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    homes = {alias.name: node.module for node in imports for alias in node.names}
    assert all(homes[name] == getattr(contrasort, name).__module__ for name in contrasort.__all__)


def test_the_command_line_uses_nothing_private_of_another_object():
    for path in (ROOT / "interface" / "cli").glob("*.py"):
        attributes = [
            node.attr
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self"
        ]
        assert not [name for name in attributes if name.startswith("_") and not name.endswith("__")], (
            path.name
        )


def test_nothing_advises_installing_by_name_what_is_not_on_pypi():
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"][
        "package-dir"
    ].values()
    paths = [path for folder in (*folders, "docs") for path in (ROOT / folder).rglob("*")]
    for path in (ROOT / "README.md", *(path for path in paths if path.suffix in (".py", ".md", ".jinja"))):
        assert not re.search(r"pip install\W+contrasort", path.read_text("utf-8")), path
