"""Which source files a method is made of."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import porebench_methods

from ..core.code_version import ROOT


def import_root(file: Path) -> Path:
    """The folder from which `file`'s top-level package, or the file itself, is imported."""
    folder = file.parent
    while (folder / "__init__.py").exists() and folder != folder.parent:
        folder = folder.parent
    return folder


def own_files(file: Path, *, built_in: bool = False) -> list[Path]:
    """`file` and the local modules that it imports, directly or not, and with `built_in` the built-in methods too.

    Libraries and the harness are left out.
    """
    found, pending = {file: None}, [file]
    while pending:
        for imported in _imports(pending.pop(), built_in):
            if imported not in found:
                found[imported] = None
                pending.append(imported)
    return list(found)


def harness_files(file: Path) -> set[Path]:
    """The files of the harness that `file` imports, by their own names or by the package's public ones."""
    nodes = _nodes(file)
    names, package_names = set(), set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and not node.level:
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
            package_names |= {alias.asname for alias in node.names if alias.name == "porebench"}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            if first in ("porebench", *package_names):
                names.add(f"porebench.{rest}")
    public = _public_modules()
    modules = []
    for package, *parts in (name.split(".") for name in names):
        if package == "porebench" and parts:
            modules += list(public.values()) if parts == ["*"] else [public.get(parts[0], parts)]
    return {found for parts in modules for found in _module_files(ROOT, parts)}


@cache
def _public_modules() -> dict[str, list[str]]:
    """The module that defines each public name, as the parts of its own name."""
    imports = [node for node in _nodes(ROOT / "__init__.pyi") if isinstance(node, ast.ImportFrom)]
    return {alias.name: (node.module or alias.name).split(".") for node in imports for alias in node.names}


def _nodes(file: Path) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(file.read_bytes())))
    except SyntaxError, ValueError:
        return []  # importing it reports this


def _module_files(start: Path, parts: list[str]) -> Iterator[Path]:
    """The files that importing a dotted name from `start` would run."""
    for depth in range(1, len(parts) + 1):
        stem = start.joinpath(*parts[:depth])
        yield from filter(Path.is_file, (stem.parent / f"{stem.name}.py", stem / "__init__.py"))


def _imports(file: Path, built_in: bool) -> Iterator[Path]:
    root = import_root(file)
    installed = root.name in ("site-packages", "dist-packages")
    for node in _nodes(file):
        if isinstance(node, ast.Import):
            level, names = 0, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            level, names = node.level, [f"{node.module or ''}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            parts = [part for part in name.split(".") if part]
            if level:
                starts = list(file.parents[level - 1 : level])
            elif built_in and parts[0] == porebench_methods.__name__:
                starts, parts = [Path(porebench_methods.__path__[0]).resolve()], parts[1:]
            elif parts[0] == "porebench" or (installed and parts[0] != file.relative_to(root).parts[0]):
                continue
            else:
                starts = [root] if installed else [root, file.parent]
            for start in starts:
                yield from _module_files(start, parts)
