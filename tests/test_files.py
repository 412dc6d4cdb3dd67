import bz2
import gzip
import lzma
import math
import zipfile

import pytest

from svmqp.core import files
from svmqp.core.files import open_text, replacing
from svmqp.errors import InputError
from svmqp.io.cells import number


def text_of(path, encoding=None):
    with open_text(path, encoding) as stream:
        return stream.read()


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed_files_are_read_and_damaged_ones_refused(tmp_path, ending, module):
    path, content = tmp_path / f"a.csv.{ending}", module.compress("\ufeffé\r\nb\rc".encode())
    path.write_bytes(content)
    assert text_of(path) == "é\nb\nc"
    for damaged in (content[:-9], b"plain text, misnamed"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged or misnamed"):
            text_of(path)


def test_a_zip_must_hold_one_file(tmp_path):
    path = tmp_path / "a.csv.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", "1")
    assert text_of(path) == "1"
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", "2")
    with pytest.raises(InputError, match="must hold one file"):
        text_of(path)


def test_the_limit_counts_decompressed_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"0" * 10_001))
    with pytest.raises(InputError, match="limit"):
        text_of(tmp_path / "a.gz")


def test_unreadable_files_name_the_cause(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        text_of(tmp_path / "a")
    (tmp_path / "a").write_bytes("é,".encode("cp1252"))
    with pytest.raises(InputError, match="encoding='cp1252'"):
        text_of(tmp_path / "a")
    assert text_of(tmp_path / "a", "cp1252") == "é,"


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["absent/a.txt", "."])
def test_an_impossible_target_is_an_input_error(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"), replacing(tmp_path / name):
        pass


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("-1,234.5", ".", -1234.5),
        ("−1.234,5", ",", -1234.5),
        ("1\u00a0234,5", ",", 1234.5),
        ("1'000", ".", 1000),
        ("-$25", ".", -25),
        ("2,5 €", ",", 2.5),
        ("15%", ".", 0.15),
        (".5E-1", ".", 0.05),
        ("-inf", ".", -math.inf),
        *((cell, ".", None) for cell in ("1,5", "0,123", "1 2", "1_0", "nan", "", "-", "1/2")),
        ("1.5", ",", None),
    ],
)
def test_numbers(cell, decimal, value):
    assert number(cell, decimal) == value
