"""The import rules of docs/architecture.md."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PUBLIC_MODULES = ("incdbscan", "incdbscan.stream", "incdbscan.tuning", "incdbscan.plotting")


def imports(folder):
    """Each module that the folder's code imports, with the names that it takes from it."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name, []) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield path, node.module, [alias.name for alias in node.names]
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "incdbscan":
                yield path, "incdbscan", [node.attr]


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("incdbscan", ("consumers",)),
        ("incdbscan/engine", ("incdbscan.stream", "incdbscan.model", "incdbscan.window", "incdbscan.tuning")),
        ("incdbscan/stream", ("incdbscan.tuning", "incdbscan.plotting")),
        ("consumers/formats", ("consumers.kafka", "consumers.cli", "consumers.event_file")),
    ],
)
def test_a_layer_imports_nothing_above_it(folder, forbidden):
    found = list(imports(folder))
    assert found and not [(path, module) for path, module, _ in found if module.startswith(forbidden)]


def test_consumers_use_only_the_librarys_public_names():
    used = [(module, name) for _, module, names in imports("consumers") for name in names or [None]]
    used = {(module, name) for module, name in used if module.startswith("incdbscan")}
    public = {
        (module, name)
        for module in PUBLIC_MODULES
        for name in [None, *importlib.import_module(module).__all__]
    }
    public |= {tuple(module.split(".")) for module in PUBLIC_MODULES}
    assert ("incdbscan", "Stream") in used and not used - public


def test_consumers_touch_no_private_attribute_of_another_object():
    trees = {path: ast.parse(path.read_text(encoding="utf-8")) for path in (ROOT / "consumers").rglob("*.py")}
    used = {
        node.attr for tree in trees.values() for node in ast.walk(tree) if isinstance(node, ast.Attribute)
    }
    assert not used & {"_stepper", "_clustering", "_baseline", "_guard"}


def test_formats_know_nothing_of_events():
    names = {name for _, _, names in imports("consumers/formats") for name in names}
    assert not names & {"Events", "EventReader", "Fields", "Settings", "Stream", "OPERATION"}


def test_only_the_jit_package_imports_numba():
    found = [each for folder in ("incdbscan", "consumers") for each in imports(folder)]
    assert {path.parent.name for path, module, _ in found if module.startswith(("numba", "llvmlite"))} == {
        "jit"
    }


@pytest.mark.parametrize(
    ("use", "loaded"),
    [
        ("", set()),
        ("incdbscan.IncrementalDBSCAN().insert([[0]])", {"numpy", "numba"}),
        ("incdbscan.Stream(features='x', eps=1)", {"numpy", "numba", "pyarrow"}),
    ],
)
def test_the_library_loads_only_what_is_used(use, loaded):
    program = f"import sys, incdbscan\n{use}\nprint(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    heavy = {
        "numpy",
        "numba",
        "pyarrow",
        "consumers",
        "kafka",
        "duckdb",
        "plotly",
        "pandas",
        "sklearn",
        "rtree",
    }
    assert heavy & set(modules.split()) == loaded
