"""Imports run one way: a module uses only its own chapter and earlier ones."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import xvrep_nb as xv

PACKAGE, NOTEBOOKS = Path(xv.__file__).parent, Path(__file__).parents[1] / "nbs"
CHAPTERS = [path.name.partition("_")[2] for path in sorted(NOTEBOOKS.glob("[0-9]_*"))]
MODULES = {f"xvrep_nb.{path.parent.name}.{path.stem}": path for path in PACKAGE.glob("*/[a-z]*.py")}


def imported(module, nodes):
    """The modules of the package that some statements of `module` import, by any spelling."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names |= {source, *(f"{source}.{alias.name}" for alias in node.names)}
    names |= {f"xvrep_nb.{home}" for name, home in xv._HOMES.items() if f"xvrep_nb.{name}" in names}
    return names & MODULES.keys()


def test_no_module_imports_from_a_later_chapter():
    def chapter(module):
        return CHAPTERS.index(module.split(".")[1])

    edges = {(a, b) for a, path in MODULES.items() for b in imported(a, ast.walk(ast.parse(path.read_bytes())))}
    assert ("xvrep_nb.tools.cli", "xvrep_nb.learning.training") in edges
    assert [(a, b) for a, b in edges if chapter(b) > chapter(a)] == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: imported(module, ast.parse(path.read_bytes()).body) for module, path in MODULES.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)
