"""A digest of the code that a stage runs: its module and all of ours that it imports."""

import ast
from functools import cache
from pathlib import Path

from reid.storage import digest_of, file_digest

LIBRARY = Path(__file__).parents[1]


def code_digest(module: str) -> str:
    seen: set[Path] = set()
    waiting = set(_files([module]))
    while waiting:
        seen |= waiting
        waiting = {used for file in waiting for used in _imported_by(file)} - seen
    templates = {
        t for file in seen for t in file.parent.glob("*.j2") if t.name in file.read_text("utf-8")
    }
    return digest_of({f.relative_to(LIBRARY).as_posix(): file_digest(f) for f in seen | templates})


@cache
def _imported_by(file: Path) -> list[Path]:
    names = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    return _files(names)


def _files(modules: list[str]) -> list[Path]:
    stems = [LIBRARY.joinpath(*name.split(".")[1:]) for name in modules if name.startswith("reid.")]
    candidates = (
        file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py")
    )
    return [file for file in candidates if file.is_file()]
