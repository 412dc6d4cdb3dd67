"""What the commands write: messages, JSON, and the names of their files."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from svmqp.core.files import PathLike, as_path
from svmqp.core.report import plain, visible
from svmqp.errors import InputError, SvmqpError, warn


def tell(message: str) -> None:
    """Say something beside the output, on standard error."""
    print(visible(message), file=sys.stderr)


def print_json(content: Any) -> None:
    """Print strict JSON. An infinity is the string "inf" or "-inf", and a NaN is null."""
    print(json.dumps(plain(content), indent=2, allow_nan=False))


def write_proofs(subject: Any, paths: list[Path], time_limit: float | None) -> list[Path]:
    """The proof files that were written. A proof that cannot be made is an UncertifiedWarning."""
    from svmqp.proof.writing import write_proof

    written = []
    for path in paths:
        try:
            write_proof(subject, path, time_limit)
        except SvmqpError as error:
            warn(f"{path} was not written. {error}")
        else:
            written.append(path)
    return written


def output_file(path: PathLike, endings: tuple[str, ...], *inputs: Path | None) -> Path:
    """The path to write, refused before any work if it is an input or has no folder.

    Another ending is refused too, as a slip that could cost a data file.
    """
    target = as_path(path)
    sources = [source for source in map(as_path, filter(None, inputs)) if source.exists()]
    if target.exists() and any(target.samefile(source) for source in sources):
        raise InputError(f"Writing {path} would overwrite the input. Choose another name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}.")
    if target.suffix.lower() not in endings:
        raise InputError(
            f"The name of this output must end in {' or '.join(endings)}, unlike {path}."
        )
    return target
