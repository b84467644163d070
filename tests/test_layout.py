"""Data goes one way, so a folder imports only from those before it."""

import ast
import re
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "fgraph"
LAYERS = [
    {"errors"},
    {"runtime"},
    {"core"},
    {"structure"},
    {"textbook"},
    {"inference"},
    {"learning"},
    {"models"},
    {"vision"},
    {"io", "explain", "examples"},
    {"cli"},
]
LEVEL = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}


def imports(path):
    """Yield each module that a file imports, as a list of names."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = path.relative_to(PACKAGE.parent).parts[: -node.level] if node.level else ()
            module = [*base, *(node.module.split(".") if node.module else [])]
            yield from ([*module, alias.name] for alias in node.names)


def all_imports():
    for path in PACKAGE.glob("*/**/*.py"):
        for module in imports(path):
            yield path.relative_to(PACKAGE), module


def test_folders_import_only_from_those_before():
    wrong, checked = [], 0
    for path, module in all_imports():
        if module[0] == "fgraph":
            own, other = path.parts[0], module[1] if len(module) > 1 and module[1] in LEVEL else "examples"
            checked += 1
            if not (own == other or LEVEL[other] < LEVEL[own]):
                wrong.append(f"{path} imports {'.'.join(module)}")
    assert checked > 100 and not wrong


def test_only_the_runtime_knows_numba():
    assert {path.parts[0] for path, module in all_imports() if module[0] in ("numba", "llvmlite")} == {"runtime"}


def test_each_class_name_has_one_meaning():
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.glob("**/*.py")]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def test_tests_mirror_the_package_and_import_no_other_test():
    tests = Path(__file__).parent
    folders = {path.parent.name for path in tests.glob("*/test_*.py")}
    assert folders == LEVEL.keys() - {"errors"} | {"trust"}
    assert [
        path.name for path in tests.glob("**/*.py") if re.search(r"(from|import) test_", path.read_text("utf-8"))
    ] == []


def test_a_textbook_algorithm_is_a_page_that_uses_nothing_private():
    for path in (PACKAGE / "textbook").glob("[a-z]*.py"):
        source = path.read_text(encoding="utf-8")
        attributes = [node.attr for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)]
        assert source.count("\n") < 80 and attributes and not [name for name in attributes if name.startswith("_")]
