"""An SVM model written out: as mathematics, in plain text or LaTeX, or as cvxpy source."""

from __future__ import annotations

from svmqp.boxqp.space import Space
from svmqp.core import formulas
from svmqp.core.formulas import NOTHING, Line, Words, headed, literal
from svmqp.core.typeset import number
from svmqp.frontend.statement import Source, definition
from svmqp.kernels import Gaussian, Linear, Polynomial, Precomputed
from svmqp.svm.data import SVMData
from svmqp.svm.notation import Symbols, plain
from svmqp.svm.statements import Terms

_LETTERS = {"C": "C", "nu": r"\nu", "epsilon": r"\varepsilon"}


def as_text(data: SVMData, primal: bool) -> str:
    return f"{_title(data, primal)}\n{formulas.as_text(_lines(data, primal))}"


def as_latex(data: SVMData, primal: bool) -> str:
    title = Line(NOTHING, [literal(_title(data, primal))])
    return f"$${formulas.as_latex([title, *_lines(data, primal)])}$$"


def as_source(data: SVMData, primal: bool) -> Source:
    kernel, is_linear = data.kernel, isinstance(data.kernel, Linear)
    lines = [definition("X", data.X, "model.X")]
    if data.kind != "one-class":
        lines.append(definition("y", data.y if data.target is None else data.target, "model.y"))
    weighted = data.weight is not None and bool(
        (data.weight == 0 if data.hard else data.weight != 1).any()
    )
    if weighted:
        lines.append(definition("s", data.weight, "model.sample_weight"))
    if weighted and data.hard:
        columns = "[:, s > 0]" * isinstance(kernel, Precomputed)
        lines.append(f"X, y = X[s > 0]{columns}, y[s > 0]")
    lines += [definition(name, value, "") for name, value in data.parameters.items()]
    imports = []
    if type(kernel) in (Gaussian, Polynomial):
        imports = [f"from svmqp.kernels import {type(kernel).__name__}"]
    if not isinstance(kernel, Linear | Precomputed):
        lines.append(f"kernel = {repr(kernel) if imports else 'model.kernel'}")
    features = "X" if is_linear else "Phi" if primal else None
    if not is_linear:
        lines += _in_feature_space(data, primal)
    lines.append(f"n, d = {features}.shape" if primal else "n = X.shape[0]")
    return data.statement(Terms(features, weighted), primal).source(lines, imports)


def _in_feature_space(data: SVMData, primal: bool) -> list[str]:
    """Lines that define ``Phi`` for a primal, or ``K`` for a dual."""
    if primal and Space(data).explicit:
        return ["Phi = kernel.features(X)"]
    gram = ["K = X" if isinstance(data.kernel, Precomputed) else "K = kernel(X, X)"]
    factor = [
        "values, vectors = np.linalg.eigh(K)",
        "Phi = vectors * np.sqrt(values.clip(0))  # features with Phi @ Phi.T = K",
    ]
    return gram + factor * primal


def _lines(data: SVMData, primal: bool) -> list[Line]:
    weighted = not data.hard and bool((data.upper != data.C).any())
    symbols = Symbols("x_i" if isinstance(data.kernel, Linear) else r"\phi(x_i)", weighted)
    bodies = data.formulas(symbols, primal)
    objective, *constraints = ((Words(plain(body), body), "") for body in bodies)
    legend = Words(*(_legend(data, weighted, primal, latex) for latex in (False, True)))
    lines = headed("minimize" if primal else "maximize", [objective])
    return lines + headed("subject to", constraints) + headed("where", [(legend, "")] * any(legend))


def _title(data: SVMData, primal: bool) -> str:
    return f"{data.title} {'primal' if primal else 'dual'} on {data.samples:,} samples"


def _legend(data: SVMData, weighted: bool, primal: bool, latex: bool) -> str:
    known = data.parameters
    facts = [
        f"{_LETTERS[name] if latex else name} = {number(known[name], latex)}" for name in known
    ]
    if weighted:
        facts.append(r"s_i = \text{the sample's weight}" if latex else "s_i = the sample's weight")
    if "nu" in known:
        count = data.samples if data.weight is None else data.weight.sum()
        total = r"\sum_i s_i = " * weighted
        facts.append(f"n = {total if latex else plain(total)}{number(count, latex)}")
    if not primal:
        facts.append(f"k(x, z) = {data.kernel.formula(latex)}")
    elif not isinstance(data.kernel, Linear):
        product = r"\phi(x) \cdot \phi(z)"
        facts.append(f"{product if latex else plain(product)} = {data.kernel.formula(latex)}")
    return (r",\quad " if latex else ",  ").join(facts)
