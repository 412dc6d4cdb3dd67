"""CPLEX LP files, parsed by HiGHS, with checks for the slips that it would pass in silence."""

from __future__ import annotations

import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from svmqp.core.files import open_text, quoted
from svmqp.errors import InputError
from svmqp.io.lp.parsed import INFINITE, Parsed

_WORD = r"[^\s+\-*^:<>=\[\]]"  # a character that HiGHS lets a name have
_BOUNDS = re.compile(r"^[ \t]*bounds?\b(?![ \t]*[:<>=+-])", re.IGNORECASE | re.MULTILINE)
_ARITHMETIC = re.compile(r"[−–—×·²³≤≥]|;$|^,")


def parse_cplex(path: Path, encoding: str | None = None) -> Parsed:
    """The model in an LP file. Whatever HiGHS warns of is an error."""
    with open_text(path, encoding) as stream:
        text = stream.read()
    model = _load(path, text)
    lp = model.lp_
    if np.any(model.hessian_.value_):
        raise InputError(f"{path} has quadratic terms, so it is not a linear program.")
    columns, kinds = list(lp.col_names_), list(lp.integrality_)
    if not columns:
        raise InputError(f"{path} has no variables.")
    plain = highspy.HighsVarType.kContinuous, highspy.HighsVarType.kInteger
    if semi := [columns[j] for j, kind in enumerate(kinds) if kind not in plain]:
        raise InputError(f"{path} has semi-continuous variables, unlike an LP: {quoted(semi)}.")
    matrix, shape = lp.a_matrix_, (lp.num_row_, lp.num_col_)
    arguments = {
        "c": np.array(lp.col_cost_),
        "A": sparse.csc_array((matrix.value_, matrix.index_, matrix.start_), shape=shape).tocsr(),
        "row_lower": np.array(lp.row_lower_),
        "row_upper": np.array(lp.row_upper_),
        "lower": np.array(lp.col_lower_),
        "upper": np.array(lp.col_upper_),
        "maximize": lp.sense_ == highspy.ObjSense.kMaximize,
        "offset": lp.offset_,
        "rows": _row_names(list(lp.row_names_)),
        "columns": columns,
    }
    _check(path, re.sub(r"\\.*", "", text), arguments)
    return Parsed(arguments, tuple(columns[j] for j, kind in enumerate(kinds) if kind != plain[0]))


def _load(path: Path, text: str) -> Any:
    complaints: list[str] = []

    def listen(event: Any) -> None:
        if event.message.startswith(("WARNING", "ERROR")):
            complaints.append(event.message.split(":", 1)[1].strip())

    highs = highspy.Highs()
    highs.setOptionValue("log_to_console", False)
    highs.setOptionValue("small_matrix_value", 1e-12)  # the least that it allows
    highs.setOptionValue("large_matrix_value", INFINITE)
    highs.cbLogging.subscribe(listen)
    with tempfile.TemporaryDirectory() as folder:  # HiGHS wants a plain file that ends in .lp
        copy = Path(folder, "model.lp")
        copy.write_text(text, encoding="utf-8")
        status = highs.readModel(str(copy))
    if complaints or status != highspy.HighsStatus.kOk:
        complaint = complaints[0] if complaints else "it is not in the CPLEX LP format."
        line = re.search(r"\n *--> .*:(\d+):\d+", complaint)
        detail = complaint.replace(line[0], "") if line else complaint
        raise InputError(f"{path}{f', line {line[1]}' if line else ''}: {detail}")
    return highs.getModel()


def _row_names(names: list[str]) -> list[str]:
    """Rows without a name are called R1, R2, ... by their place, unless that name is taken."""
    taken = set(names)
    return [
        f"R{i + 1}" if name == f"HiGHS_R{i}" and f"R{i + 1}" not in taken else name
        for i, name in enumerate(names)
    ]


def _check(path: Path, code: str, model: dict[str, Any]) -> None:
    """Refuse what is valid to HiGHS but hardly what was meant. ``code`` has no comments."""

    def fault(name: str, what: str, after: str = f"(?!{_WORD})") -> InputError:
        uses = [match.start() for match in re.finditer(re.escape(name) + after, code)]
        line = code.count("\n", 0, uses[-1] if uses else 0) + 1
        return InputError(f"{path}, line {line}: {name!r} {what}")

    for name, count in Counter(model["rows"]).items():
        if count > 1:
            raise fault(name, "is the name of an earlier row too.", r"\s*:")
    bounds = _BOUNDS.search(code)
    stated = set(re.findall(f"{_WORD}+", code[: bounds.start()] if bounds else code))
    names = set(model["columns"])
    used = (model["c"] != 0) | (abs(model["A"]).sum(axis=0) != 0)
    for j, name in enumerate(model["columns"]):
        divided = "/" in name and name.partition("/")[0] in names
        if divided or _ARITHMETIC.search(name) or name.count("(") != name.count(")"):
            raise fault(name, "would be read as one name. Write terms as in 2 x - 0.5 y.")
        if not used[j] and name not in stated:
            raise fault(name, "is in neither the objective nor a constraint. Is it misspelt?")
        if np.isinf(model["c"][j]):
            raise fault(name, f"has a cost of {INFINITE:g} or more, which stands for infinity.")
        if model["lower"][j] > model["upper"][j]:
            low, high = model["lower"][j], model["upper"][j]
            raise fault(name, f"has its upper bound, {high:g}, below its lower bound, {low:g}.")
