"""Imports run one way, among the package's modules and among the binding's files."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent


def imported_files(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for target in [source] if node.module else [source / it.name for it in node.names]:
                yield target / "__init__.py" if target.is_dir() else target.with_suffix(".py")


def assert_no_circle(imports):
    assert any(imports.values())
    assert set(TopologicalSorter(imports).static_order()) >= imports.keys()


def test_the_python_modules_form_no_circle():
    assert_no_circle({path: set(imported_files(path)) for path in ROOT.glob("python/**/*.py")})


def test_the_files_of_the_binding_form_no_circle():
    files = ROOT.glob("crates/baumwelch-python/src/*.rs")
    assert_no_circle({path.stem: re.findall(r"crate::(\w+)", path.read_text()) for path in files})
