"""``svmqp course``."""

import json

import nbformat
import pytest

from docs.refresh import FOLDER
from svmqp.cli import BAD_INPUT, main

NAMES = sorted(path.name for path in FOLDER.glob("*.ipynb"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_the_edition_with_answers_is_the_source(tmp_path, capsys):
    folder = tmp_path / "new" / "класс"
    assert main(["course", str(folder)]) == 0
    assert sorted(contents(folder)) == NAMES
    for name, written in contents(folder).items():
        assert json.loads(written) == json.loads((FOLDER / name).read_bytes())
    assert "Wrote 14 of the 14" in capsys.readouterr().out


def test_the_students_edition_has_blanks(tmp_path):
    assert main(["course", str(tmp_path), "--student"]) == 0
    notebook = nbformat.read(tmp_path / "03-hard-margin.ipynb", as_version=4)
    text = "\n".join(cell.source for cell in notebook.cells)
    assert "margin = ...  # " in text and "X @ w + b) >= 1" not in text


@pytest.mark.parametrize("flags", [[], ["--student"]])
def test_work_is_never_overwritten(tmp_path, capsys, flags):
    (tmp_path / NAMES[0]).write_text("my work")
    (tmp_path / NAMES[1]).touch()
    (tmp_path / NAMES[2]).mkdir()
    (tmp_path / NAMES[3]).symlink_to(tmp_path / "moved")
    assert main(["course", str(tmp_path), *flags]) == 0
    assert (tmp_path / NAMES[0]).read_text() == "my work" and not (tmp_path / "moved").exists()
    assert (tmp_path / NAMES[1]).read_text() == ""
    assert f"kept  {NAMES[0]}" in (said := capsys.readouterr().out) and "Wrote 10 of" in said
    assert ("may hold answers" in said) == bool(flags)

    before = contents(tmp_path)
    assert main(["course", str(tmp_path), *(["--student"] * (not flags))]) == 0
    assert contents(tmp_path) == before


def test_a_file_is_no_folder(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert main(["course", str(tmp_path / "notes")]) == BAD_INPUT
    assert "Cannot make the folder" in capsys.readouterr().err
    assert (tmp_path / "notes").read_text() == "mine"
