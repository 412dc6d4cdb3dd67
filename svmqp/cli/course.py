"""``svmqp course``: write out the notebooks."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svmqp.core.files import as_path
from svmqp.core.report import visible
from svmqp.course.editions import write_course


def course(folder: Path, /, *, student: Annotated[bool, Parameter(negative=())] = False) -> None:
    """Write the course's Jupyter notebooks into a folder.

    A file that is already there is never overwritten. To get it afresh, rename or delete it.

    Args:
        folder: Where to write; it is made if need be.
        student: Leave out the answers, and give each exercise a cell to fill in.
    """
    written = write_course(as_path(folder), student)
    for name, is_new in written.items():
        print(f"{'wrote' if is_new else 'kept '} {name}")
    new, edition = sum(written.values()), "students' edition" if student else "edition with answers"
    print(f"\nWrote {new} of the {len(written)} notebooks to {visible(folder)}, in the {edition}.")
    if new < len(written):
        print("Those marked 'kept' were there already, and are untouched.")
        if student:
            print("They may hold answers. To hand the course out, write it to a new folder.")
    print("To open them, run `jupyter lab` in that folder.")
