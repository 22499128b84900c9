"""A digest of the code that can change a stage's outputs.

That is the stage's module and what it imports of ours, read as syntax trees. Comments, docstrings,
formatting, log lines and the text of errors are left out, and so are the modules that only tell or
keep what has happened.
"""

import ast
from collections.abc import Iterable
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path

from reid.storage.digests import digest_of, file_digest

LIBRARY = Path(__file__).parents[2]
# The values of settings are in each plan already.
NO_EFFECT = ("errors", "progress", "settings", "storage", "tasks/plans", "tracking", "workspace")
# These import every choice. A stage follows only the one that its plan has chosen.
CHOICES = ("models/classic/learners/__init__.py", "training/losses/__init__.py")


def code_digest(modules: Iterable[str]) -> str:
    seen: dict[Path, str] = {}
    waiting = set(_files(modules))
    while waiting:
        file = waiting.pop()
        seen[file], imported = _read(file.read_bytes(), _package(file))
        followed = _files(imported)
        if _name(file) in CHOICES:
            followed = [other for other in followed if other.parent != file.parent]
        waiting |= {f for f in followed if not _name(f).startswith(NO_EFFECT)} - seen.keys()
    digests = {_name(file): digest for file, digest in seen.items()}
    for folder in {file.parent for file in seen}:
        digests |= {_name(template): file_digest(template) for template in folder.glob("*.j2")}
    return digest_of(digests)


class _WithoutProse(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        called = node.value.func if isinstance(node.value, ast.Call) else None
        is_log_line = isinstance(called, ast.Attribute) and ast.unparse(called.value) == "log"
        return None if is_log_line or isinstance(node.value, ast.Constant) else node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise()


@lru_cache(maxsize=1024)
def _read(source: bytes, package: str) -> tuple[str, list[str]]:
    """The digest of a file's code, and the modules that it imports."""
    tree, names = _WithoutProse().visit(ast.parse(source)), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    # Source text is the same under every Python, and a dump of the tree is not.
    return digest_of(ast.unparse(tree)), names


def _files(modules: Iterable[str]) -> list[Path]:
    stems = [LIBRARY.joinpath(*name.split(".")[1:]) for name in modules if name.startswith("reid.")]
    candidates = [
        file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py")
    ]
    return [file for file in candidates if file.is_file()]


def _package(file: Path) -> str:
    """What a relative import in this file starts from."""
    return ".".join(["reid", *file.relative_to(LIBRARY).parent.parts])


def _name(file: Path) -> str:
    return file.relative_to(LIBRARY).as_posix()
