"""Data goes one way, so a folder imports only from those before it."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "fgraph"
LAYERS = [
    {"errors"},
    {"kernels"},
    {"core"},
    {"structure"},
    {"inference"},
    {"learning"},
    {"models"},
    {"io", "explain", "examples"},
    {"cli"},
]
LEVEL = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}


def imports(path):
    """Yield each module that a file imports, as a list of names, and whether that happens inside a function."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    late = {node for f in ast.walk(tree) if isinstance(f, ast.FunctionDef) for node in ast.walk(f)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name.split("."), node in late) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = path.relative_to(PACKAGE.parent).parts[: -node.level] if node.level else ()
            module = [*base, *(node.module.split(".") if node.module else [])]
            yield from (([*module, alias.name], node in late) for alias in node.names)


def all_imports():
    for path in PACKAGE.glob("*/**/*.py"):
        for module, late in imports(path):
            yield path.relative_to(PACKAGE), module, late


def test_folders_import_only_from_those_before():
    wrong, checked = [], 0
    for path, module, late in all_imports():
        if module[0] == "fgraph":
            own, other = path.parts[0], module[1] if len(module) > 1 and module[1] in LEVEL else "examples"
            display_hook = other == "explain" and late
            checked += 1
            if not (own == other or LEVEL[other] < LEVEL[own] or display_hook):
                wrong.append(f"{path} imports {'.'.join(module)}")
    assert checked > 100 and not wrong


def test_only_kernels_know_numba():
    assert {path.parts[0] for path, module, _ in all_imports() if module[0] in ("numba", "llvmlite")} == {"kernels"}
