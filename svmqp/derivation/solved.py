"""The two steps that follow an SVM's dual: its linear system, and the decision function."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy

from svmqp.core.formulas import NOTHING, Line, Words, prose
from svmqp.derivation.lagrange import Duality
from svmqp.derivation.letters import exact_number
from svmqp.derivation.notation import Brackets
from svmqp.derivation.steps import Relation, Step, equals, listed, origin
from svmqp.derivation.svm import MOST_FEATURES, SymbolicSVM, kernel_value
from svmqp.errors import InputError, NotSeparableError
from svmqp.kernels import Precomputed
from svmqp.svm.exact import ExactSVMSolution

_F = equals(Words("f(x)", "f(x)"))
_PLACES = {
    "svm": "its margin, so y f(x) = 1",
    "nu-svm": "its margin, so y f(x) = rho",
    "one-class": "the boundary, so f(x) = 0",
    "regression": "an edge of the tube, so f(x) is epsilon from y",
    "nu-regression": "an edge of the tube, so f(x) is epsilon from y",
}
_MOST_MONOMIALS = 100  # of a decision function that is multiplied out


def solved_steps(svm: SymbolicSVM, duality: Duality) -> dict[str, Step | str]:
    """Both steps; but without an exact optimum, the reason in place of the linear system."""
    exact = _optimum(svm)
    if isinstance(exact, str):
        return {"linear_system": exact, "decision_function": _decision_function(svm, {})}
    return {**steps_at(svm, duality, exact)}


def optimal_values(svm: SymbolicSVM, exact: ExactSVMSolution) -> dict[Any, Any]:
    """The value of each alpha, and of the primal's free variables."""
    values = {alpha: exact_number(exact._values.alpha[k]) for k, alpha in svm.alpha.items()}
    return values | {symbol: exact_number(exact.value(symbol.name)) for symbol in svm.unknowns}


def steps_at(svm: SymbolicSVM, duality: Duality, exact: ExactSVMSolution) -> dict[str, Step]:
    values = optimal_values(svm, exact)
    return {
        "linear_system": _linear_system(svm, duality, exact, values),
        "decision_function": _decision_function(svm, values),
    }


def _optimum(svm: SymbolicSVM) -> ExactSVMSolution | str:
    if svm.letters:
        return "Which samples are support vectors depends on the numbers."
    try:
        return svm.model.solve().exact()
    except (InputError, NotSeparableError) as error:
        return str(error)


def _linear_system(
    svm: SymbolicSVM, duality: Duality, exact: ExactSVMSolution, values: dict[Any, Any]
) -> Step:
    """The dual objective's slope in a free alpha is cancelled by the equations' multipliers."""
    alphas, mu = exact._values.alpha, exact._values.mu
    free = [k for k in svm.alpha if alphas[k] and (svm.data.hard or mu[k])]
    known = {alpha: values[alpha] for k, alpha in svm.alpha.items() if k not in free}
    sums, equations = {v: duality.slopes[v] for v in svm.unknowns}, []
    function = duality.objective + sum(v * slope for v, slope in sums.items())
    for k in free:
        sign = 1 if svm.data.target is None else int(svm.data.y[k])  # so that f(x) is on the left
        margin = -sign * function.diff(svm.alpha[k])
        equations.append(_equation(margin.xreplace(known), svm.margin(k, 0).note))
    for variable, slope in sums.items() if free else ():
        if (left := slope.xreplace(known)).free_symbols:
            sign = 1 if variable.name == "rho" else -1
            equations.append(_equation(sign * left, origin(svm.notation.name(variable))))
    given = [Relation(alpha, "=", value) for alpha, value in known.items()]
    found = [Relation(symbol, "=", v) for symbol, v in values.items() if symbol not in known]
    lines = [Line(prose("at a bound"), _listed(svm, given))] if given else []
    lines += [equation.line(svm.notation) for equation in equations]
    lines += [Line(prose("solved by" if free else "with"), _listed(svm, found))] * bool(found)
    explanation = f"Each free support vector lies on {_PLACES[svm.data.kind]}."
    relations = tuple(relation.value for relation in equations + given)
    return Step("Linear system", explanation, lines, relations=relations)


def _listed(svm: SymbolicSVM, relations: list[Relation]) -> list[Words]:
    return listed([relation.words(svm.notation) for relation in relations])


def _equation(left: Any, note: Words) -> Relation:
    """``left = 0``, with the constant on the right."""
    constant, unknown = sympy.expand(left).as_coeff_Add()
    return Relation(unknown, "=", -constant, note)


def _decision_function(svm: SymbolicSVM, values: dict[Any, Any]) -> Step:
    """The sum over the samples; then with the optimum's ``values``; then multiplied out."""
    notation, terms = svm.notation, {}
    for i in svm.rows:
        shown = Words(f"k(X{i + 1}, x)", f"k(X_{{{i + 1}}}, x)")
        terms[i] = svm.beta(i), notation.variable("k", i + 1, shown=shown)
    forms = [Brackets([*terms.values(), (1, svm.bias)])]
    if values:
        forms.append(Brackets([(1, forms[0].value.xreplace(values))]))
        if _can_multiply_out(svm):
            x = np.array(svm.point)
            formulas = {
                k: kernel_value(svm.data.kernel, svm.X[i], x) for i, (_, k) in terms.items()
            }
            forms.append(Brackets([(1, forms[1].value.xreplace(formulas))]))
    heads = [_F, equals(NOTHING), equals(NOTHING)]
    lines = [Line(head, notation.terms(form)) for head, form in zip(heads, forms, strict=False)]
    explanation = "The weights are a sum of samples, so only their inner products k are needed."
    return Step("Decision function", explanation, lines, sympy.expand(forms[-1].value))


def _can_multiply_out(svm: SymbolicSVM) -> bool:
    kernel, d = svm.data.kernel, svm.data.X.shape[1]
    few = d <= MOST_FEATURES and (kernel.dimension(d) or np.inf) <= _MOST_MONOMIALS
    return few and not isinstance(kernel, Precomputed)
