"""Imports run one way: a module uses only its own chapter and earlier ones."""

import ast
import graphlib
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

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


GRAPH = {module: imported(module, ast.walk(ast.parse(path.read_bytes()))) for module, path in MODULES.items()}


def test_no_module_imports_from_a_later_chapter():
    def chapter(module):
        return CHAPTERS.index(module.split(".")[1])

    edges = {(a, b) for a in GRAPH for b in GRAPH[a]}
    assert ("xvrep_nb.tools.cli", "xvrep_nb.learning.models") in edges
    assert [(a, b) for a, b in edges if chapter(b) > chapter(a)] == []


def test_no_modules_import_each_other_in_a_circle():
    """Imports in functions and under TYPE_CHECKING count."""
    assert set(graphlib.TopologicalSorter(GRAPH).static_order()) == set(MODULES)


@pytest.mark.parametrize(
    ("user", "unwanted"), [("learning.networks", "learning.loop"), ("singing.", "versions.corpus")]
)
def test_what_need_not_know_of_another_module_does_not_reach_it(user, unwanted):
    reached = {module for module in MODULES if module.startswith(f"xvrep_nb.{user}")}
    assert reached and f"xvrep_nb.{unwanted}" in MODULES
    while further := set().union(*map(GRAPH.get, reached)) - reached:
        reached |= further
    assert f"xvrep_nb.{unwanted}" not in reached


def test_lessons_are_numbered_and_reference_notebooks_are_named_as_their_modules():
    assert [path.name for path in NOTEBOOKS.glob("[0-9]_*/*.ipynb") if not re.match("[0-7][0-9]_", path.name)] == []
    for path in NOTEBOOKS.glob("*/reference/*.ipynb"):
        module = re.findall(r"default_exp ([\w.]+)", path.read_text(encoding="utf-8"))
        assert module in ([], [f"{path.parents[1].name[2:]}.{path.stem}"])
