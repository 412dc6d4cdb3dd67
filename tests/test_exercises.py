"""Generated exercises, against scipy and scikit-learn, and their solutions read back."""

import hashlib
import math
import re
import subprocess
import sys
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
import sympy
from scipy.optimize import linprog
from sklearn.svm import SVC

import svmqp
from svmqp import InputError, SvmqpError, examples
from svmqp.examples import generators
from tests.derive.pdflatex import document, needs_latex, overflows

SVMS, LPS = ["hard-margin", "soft-margin", "kernel"], ["lp-max", "lp-min"]
KINDS = SVMS + LPS
DIGESTS = {
    "hard-margin": "8c277ff26ab9",
    "soft-margin": "2a0fb122763d",
    "kernel": "81d6bf073280",
    "lp-max": "2dd5cf912800",
    "lp-min": "e72b418cbf57",
}
exercise = cache(examples.exercise)


def data(kind, seed):
    """The problem as plain numbers."""
    model = exercise(kind, seed).model
    if kind in LPS:
        b = model.row_upper if model.maximize else model.row_lower
        return model.c.tolist(), model.A.toarray().tolist(), b.tolist()
    extra = model.kernel.coef0 if kind == "kernel" else model.C
    return model.X.tolist(), model.y.tolist(), float(extra)


@cache
def answer(kind, seed):
    """The exact values of what the question asks for."""
    e = exercise(kind, seed)
    exact, asked = e.model.solve().exact(), repr(e).split("find exactly")[1].split("check")[0]
    return {name: getattr(exact, name) for name in re.findall(r"\((\w+)\)$", asked, re.M)}


def floats(values):
    return np.array(values, dtype=float)


def spread(direction, **face):
    """How far a linear function varies over a polyhedron."""
    return -linprog(-direction, **face).fun - linprog(direction, **face).fun


def assert_simple(*groups):
    values = [Fraction(value) for group in groups for value in np.ravel(group)]
    assert max(abs(value.numerator) for value in values) < 100
    assert math.lcm(*(value.denominator for value in values)) <= 20


@pytest.mark.parametrize("kind", SVMS)
def test_an_svm_has_one_simple_optimum_and_is_not_trivial(kind):
    for seed in range(15):
        (X, y, extra), found = map(floats, data(kind, seed)), answer(kind, seed)
        assert 4 <= len(y) <= 6 and set(X.ravel()) <= set(range(-4, 5))
        assert_simple(*found.values())
        K = (X @ X.T + extra) ** 2 if kind == "kernel" else X @ X.T
        C = float(extra) if kind == "soft-margin" else 1e4
        peer, alpha = SVC(kernel="precomputed", C=C, tol=1e-9).fit(K, y), floats(found["alpha"])
        assert (alpha * y)[peer.support_] == pytest.approx(peer.dual_coef_[0], abs=1e-4)
        assert float(found["b"]) == pytest.approx(peer.intercept_[0], abs=1e-3)

        # All optimal alphas have the same w and the same sum.
        same = np.vstack([K * y, y, np.ones(len(y))])
        face = {"A_eq": same, "b_eq": same @ alpha, "bounds": (0, C)}
        assert spread(np.sqrt(np.arange(2, len(y) + 2)), **face) < 1e-7
        assert (alpha == 0).any() and ((alpha > 0) & (alpha < C)).any()
        assert (alpha == C).any() == (kind == "soft-margin")
        if kind == "kernel":
            rows = -y[:, None] * np.column_stack([X, np.ones(len(y))])
            assert linprog(np.zeros(3), rows, -np.ones(len(y)), bounds=(None, None)).status == 2

        hint = repr(exercise(kind, seed)).split("hint")[1]
        assert f"There are {np.count_nonzero(alpha)} support vectors" in hint
        assert (f"Exactly {np.sum(alpha == C)} of" in hint) == (kind == "soft-margin")
        for among in re.findall("among samples (.*)", hint):
            assert set(np.flatnonzero(alpha) + 1) < set(map(int, re.findall(r"\d", among)))


@pytest.mark.parametrize("kind", LPS)
def test_an_lp_has_one_simple_optimum_and_is_not_trivial(kind):
    sense, idle = (1 if kind == "lp-max" else -1), set()
    for seed in range(15):
        (c, A, b), found = map(floats, data(kind, seed)), answer(kind, seed)
        assert_simple(*found.values())
        x, y, value = map(floats, (found["x"], found["shadow_prices"], found["objective"]))
        peer = linprog(-sense * c, sense * A, sense * b)
        assert x == pytest.approx(peer.x) and value == pytest.approx(-sense * peer.fun)
        assert y == pytest.approx(-peer.ineqlin.marginals)
        for cost, rows, sides in ((c, sense * A, sense * b), (b, -sense * A.T, -sense * c)):
            face = {"A_ub": rows, "b_ub": sides, "A_eq": [cost], "b_eq": [value]}
            assert spread(np.sqrt([2, 3, 5])[: len(cost)], **face) < 1e-7
        idle.add((0 in x, 0 in y))
    assert {(False, False), (True, True)} <= idle  # a variable at 0 and a slack row, or neither


@pytest.mark.parametrize("kind", KINDS)
def test_a_class_of_200_gets_different_problems_that_never_change(kind):
    """The digests must never be updated: instructors keep only their seeds."""
    problems = [repr(tuple(floats(part).tolist() for part in data(kind, s))) for s in range(200)]
    assert len(set(problems)) == 200
    assert hashlib.sha256("".join(problems).encode()).hexdigest()[:12] == DIGESTS[kind]


def test_two_seeds_in_full():
    assert data("lp-max", 0) == ([4, 3], [[1, 4], [2, 3], [5, 2]], [5, 9, 7])
    assert data("soft-margin", 0) == ([[-1, 3], [-2, -3], [0, 1], [-1, 2]], [-1, -1, 1, -1], 1)


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_asked_for_is_what_is_marked(kind):
    names = {"kernel": "alpha b"} | dict.fromkeys(LPS, "x shadow_prices objective")
    for seed in range(4):
        model, found = exercise(kind, seed).model, answer(kind, seed)
        assert list(found) == names.get(kind, "alpha w b").split()
        assert svmqp.mark(model, **found).ok
        name = list(found)[-1]
        assert not svmqp.mark(model, **found | {name: found[name] + Fraction(1, 20)}).ok


def read(text, values):
    """The value of a printed formula, in which a space may be a product."""
    text = re.sub(r"(?<=[\w)]) (?=[\w(])", "*", text.strip())
    return sympy.sympify(text, locals=values)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_every_equation_in_the_check_is_true(kind, seed):
    e = exercise(kind, seed)
    exact, steps = e.model.solve().exact(), {step.title: step for step in e.solution}
    if kind in LPS:
        vectors = {"x": exact.x, "y": exact.shadow_prices, "mu": map(abs, exact.reduced_costs)}
        values = {}
    else:
        vectors = {"alpha": exact.alpha, "w": exact.w, "xi": exact.slack, "mu": exact.mu}
        values = {"b": sympy.S(exact.b)}
    values |= {f"{k}{i}": sympy.S(v) for k in vectors for i, v in enumerate(vectors[k], 1)}
    solved = sympy.solve(e.solution.linear_system.relations)
    assert len(solved) >= 4 and all(values[symbol.name] == v for symbol, v in solved.items())

    lines = [*e.solution.kkt._lines, *steps["Duality gap"]._lines]
    chains = ["".join(piece.text for piece in line.pieces) for line in lines]
    for chain in (chain for chain in chains if " = " in chain):
        stages = chain.removesuffix(" >= 0").split(" = ")
        found = {read(stage, values) for stage in stages if not re.search(r"phi|\|w", stage)}
        assert len(found) == 1, chain
        assert not chain.endswith(">= 0") or np.min(found.pop()) >= 0
    primal, dual, gap = (Fraction(chain.split(" = ")[-1]) for chain in chains[-3:])
    assert primal == dual == exact.objective and gap == 0

    inequalities = len(e.solution.primal.relations)
    assert sum(" * " in chain and chain.endswith(" = 0") for chain in chains) == inequalities


@pytest.mark.parametrize("kind", KINDS)
def test_the_question_stands_without_its_solution(kind):
    e = examples.exercise(kind)
    assert repr(e) == repr(e.question) and e._repr_latex_() == e.question._repr_latex_()
    assert e.latex().count(r"\paragraph") == 1 and "solution" not in vars(e)
    assert e.latex(solution=True).startswith(e.latex()) and "Duality gap" in e.latex(solution=True)
    assert e.latex() in e.latex(document=True)
    assert not re.search(r"\\(text|math)bf|(?<!\\)\\ ", e.solution._repr_latex_())


@needs_latex
def test_the_latex_compiles_and_fits(tmp_path):
    key = "\n".join(exercise(kind, seed).latex(True) for kind in KINDS for seed in range(4))
    assert overflows(document(key), tmp_path) == []
    assert overflows(exercise("kernel", 0).latex(solution=True, document=True), tmp_path) == []


@pytest.mark.parametrize("kind", ["hard-margin", "soft-margin", "kernel"])
def test_feedback_counts_samples_as_the_question_does(kind):
    model = examples.exercise(kind).model
    alpha = model.solve().alpha.copy()
    alpha[2] = -1
    assert "alpha of sample 3 is -1" in str(svmqp.mark(model, alpha=alpha))


def test_importing_the_examples_does_not_load_sympy():
    code = "import sys, svmqp.examples as e; e.exercise('kernel'); sys.exit('sympy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["svm"], "The kinds are 'hard-margin', "),
        ([["kernel"]], "There is no kind"),
        (["kernel", 1.5], "whole number"),
        (["kernel", None], "whole number"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        examples.exercise(*arguments)


def test_any_whole_number_is_a_seed():
    assert repr(examples.exercise("lp-min", np.int64(7))) == repr(exercise("lp-min", 7))
    assert len({repr(exercise("lp-min", seed)) for seed in (7, -7, 2**64 + 7)}) == 3


def test_the_search_ends(monkeypatch):
    monkeypatch.setattr(generators, "MOST_DENOMINATOR", 0)
    monkeypatch.setattr(generators, "MOST_TRIES", 100)
    with pytest.raises(SvmqpError, match="Take another seed"):
        examples.exercise("soft-margin")
