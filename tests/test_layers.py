"""Imports point one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import pytest

import trueup

SOURCE = Path(trueup.__file__).parent
LAYERS = [
    {"arrays", "timing"},
    {"scores"},
    {"formats"},
    {"runner", "gate", "scoring"},
    {"report"},
    {"cli"},
]
HEIGHT = {package: height for height, layer in enumerate(LAYERS) for package in layer}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "trueup" and name[1:])


def test_every_package_has_a_layer():
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} <= HEIGHT.keys()


@pytest.mark.parametrize("package", HEIGHT)
def test_no_package_imports_one_above_it(package):
    files = [*SOURCE.glob(f"{package}/**/*.py"), *SOURCE.glob(f"{package}.py")]
    assert files
    upward = [
        (path.name, other)
        for path in files
        for other in imported_packages(path)
        if HEIGHT.get(other, -1) > HEIGHT[package]
    ]
    assert not upward
