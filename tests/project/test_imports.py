import ast
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]


def imported(module, path, modules):
    """Every import counts, also one inside a function or only for types."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = module.split(".")[: -node.level] if node.level else []
            source = ".".join([*parents, *filter(None, [node.module])])
            yield from (
                name if (name := f"{source}.{alias.name}") in modules else source for alias in node.names
            )


def test_no_files_import_each_other_in_a_circle():
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
    modules = {
        ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts]).removesuffix(
            ".__init__"
        ): path
        for package, folder in folders.items()
        for path in (ROOT / folder).rglob("*.py")
    }
    graph = {name: set(imported(name, path, modules)) & modules.keys() for name, path in modules.items()}

    assert len(list(TopologicalSorter(graph).static_order())) == len(modules) > 200
