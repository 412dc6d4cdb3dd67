"""The two editions of the course, from the one set of notebooks in this package.

A cell tagged "answer" is an exercise's answer, in code or in words. One tagged "check" needs the
last answer before it.
"""

from __future__ import annotations

import ast
import json
import textwrap
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

from svmqp.core.files import replacing
from svmqp.errors import InputError

Json: TypeAlias = dict[str, Any]

_IMPORT = "from svmqp.course import check"


def write_course(folder: Path, student: bool) -> dict[str, bool]:
    """Write each notebook whose name is not taken in ``folder``; return which were written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise InputError(f"Cannot make the folder {folder}: a file has that name.") from None
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    written = {}
    for source in sorted(files(__package__).joinpath("notebooks").iterdir(), key=str):
        if source.name.endswith(".ipynb"):
            notebook = json.loads(source.read_bytes())
            edition = for_students(notebook) if student else notebook
            written[source.name] = _write_new(folder / source.name, edition)
    return written


def _write_new(path: Path, notebook: Json) -> bool:
    if path.is_symlink() or path.exists():
        return False
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", "utf-8")
    return True


def for_students(notebook: Json) -> Json:
    """The notebook with no outputs or answers. It runs to its end before anything is filled in."""
    return notebook | {"cells": list(_student_cells(notebook["cells"]))}


def _student_cells(cells: list[Json]) -> Iterator[Json]:
    blanks: list[str] = []
    for cell in cells:
        code, tags = "".join(cell["source"]), cell["metadata"].get("tags", [])
        if cell["cell_type"] != "code":
            if "answer" not in tags:
                yield cell
            continue
        metadata = cell["metadata"]
        if "answer" in tags:
            code, blanks = _blanked(code)
            metadata = {"slideshow": metadata["slideshow"], "tags": ["answer"]}  # and not folded
        elif "check" in tags:
            code = _guarded(code, blanks)
        code = code.replace(_IMPORT, "from svmqp.course import answered, check")
        unrun: Json = {"outputs": [], "execution_count": None}
        yield cell | unrun | {"source": code.splitlines(keepends=True), "metadata": metadata}


def _blanked(code: str) -> tuple[str, list[str]]:
    """``name = ...`` for each assignment that ends in a comment, which is its prompt; the names."""
    lines, blanks = code.splitlines(), {}
    for statement in ast.parse(code).body:
        match statement:
            case ast.Assign(targets=[ast.Name(name)], end_lineno=int(last)):
                rest = lines[last - 1].encode()[statement.end_col_offset :].decode()
                if "#" in rest:
                    blanks[name] = f"{name} = ...{rest}"
    return "\n".join(blanks.values()), list(blanks)


def _guarded(code: str, blanks: list[str]) -> str:
    """The code under ``if answered(...)``, where its last value must be displayed by a call."""
    last = ast.parse(code).body[-1]
    if isinstance(last, ast.Expr) and not code.endswith(";"):
        value = ast.get_source_segment(code, last) or ""
        if not value.startswith(("check(", "print(")):
            code = f"display({value})".join(code.rsplit(value, 1))
    given = ", ".join(f"{name}={name}" for name in blanks)
    return f"if answered({given}):\n{textwrap.indent(code.removesuffix(';'), '    ')}"
