"""Opening users' files, compressed or not, and writing files so that nothing is lost."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

from svmqp.core.typeset import listing
from svmqp.core.wording import option
from svmqp.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 2 * 2**30  # of one file's content, after decompression

COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def as_path(path: PathLike) -> Path:
    """The path, with ``~`` expanded where it is a home folder, and not a part of a name."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    if "\0" in (name := os.fsdecode(path)):
        raise InputError(f"No path can hold a null character, as {name!r} does.")
    return Path(os.path.expanduser(name))  # noqa: PTH111 - pathlib's raises for ~$shop.xlsx


def suffix(path: Path) -> str:
    """The ending that tells the format, in lower case: ``.mps`` for ``AFIRO.MPS.gz``."""
    packed = path.suffix.lower() in (*COMPRESSORS, ".zip")
    return (path.with_suffix("") if packed else path).suffix.lower()


def quoted(names: Sequence[object], most: int = 8) -> str:
    """The first few names, quoted, for a message."""
    return listing((repr(str(name)[:60]) for name in names), most)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, decompressed as its ending says. A failure to read is an InputError."""
    opener = {**COMPRESSORS, ".zip": _open_zip}.get(path.suffix.lower(), open)
    try:
        with opener(path, "rb") as stream:
            check_size(path, path.stat().st_size)
            yield io.BufferedReader(_Limited(path, stream), 2**16)
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or misnamed ({error})"
        raise InputError(f"Cannot read {path}: {cause}.") from None


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    """The file's text, with every kind of line end as a newline. The default encoding is UTF-8."""
    with open_bytes(path) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding or "utf-8-sig")
        except LookupError:
            raise InputError(f"{encoding!r} is not the name of an encoding.") from None
        try:
            yield text
        except UnicodeError:
            raise InputError(
                f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8 (in Excel: CSV "
                f"UTF-8), or name its encoding, such as {option('encoding', 'cp1252')} or "
                f"{option('encoding', 'utf-16')}."
            ) from None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of ``path`` only if the block succeeds.

    The scratch file has the same name as ``path``, for writers that go by the ending.
    """
    target = Path(os.path.realpath(as_path(path)))
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".svmqp-") as folder:
            scratch = Path(folder, as_path(path).name)
            yield scratch
            with scratch.open("rb+") as stream:
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def _open_zip(path: Path, _mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"{path} must hold one file, but has {len(names)}: {quoted(names)}.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that zipfile lacks
            raise InputError(f"Cannot read {path}: {error}. Unpack it first.") from None


def check_size(path: Path, size: int) -> None:
    """Refuse content past the limit."""
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES / 2**30:g} GB, which is the limit.")


class _Limited(io.RawIOBase):
    """A stream that stops at MAX_BYTES, since a compressed file does not tell its size."""

    def __init__(self, path: Path, stream: Any) -> None:
        self._path, self._stream, self._size = path, stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        self._size += count
        check_size(self._path, self._size)
        return count
