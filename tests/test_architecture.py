"""What import-linter's contracts can't express."""

import ast
import importlib

import pytest
from conftest import ROOT

FRONT_END_FILES = [*ROOT.glob("cbir_ui/**/*.py"), *ROOT.glob("pages/*.py")]


def list_imports(file):
    return [node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom)]


def test_at_most_eight_modules_lie_directly_in_the_core():
    assert len(list(ROOT.glob("cbir_core/*.py"))) <= 8


def test_front_ends_import_only_what_the_core_exports():
    violations = []
    for file in FRONT_END_FILES:
        for node in list_imports(file):
            if node.level == 0 and node.module.startswith("cbir_core"):
                exported = getattr(importlib.import_module(node.module), "__all__", ())
                exported = [*exported, *["papers", "trec"] * (node.module == "cbir_core")]
                violations += [
                    (file.name, node.module, one.name) for one in node.names if one.name not in exported
                ]
    assert violations == []


@pytest.mark.parametrize("package", sorted(path.parent.name for path in ROOT.glob("cbir_core/*/__init__.py")))
def test_every_exported_name_exists(package):
    module = importlib.import_module(f"cbir_core.{package}")
    assert [name for name in module.__all__ if not hasattr(module, name)] == []
