"""``svmqp demo``: the worked examples and two real problems, each solved from both sides."""

from __future__ import annotations

from pathlib import Path
from textwrap import indent

import pandas as pd
from sklearn.datasets import load_breast_cancer

from svmqp import examples, plot
from svmqp.cli.exit_codes import OPTIMAL, UNCERTIFIED
from svmqp.core.certificate import Certificate
from svmqp.kernels import Gaussian
from svmqp.lp.solution import LPSolution
from svmqp.plot import style
from svmqp.svm.models import KernelDual
from svmqp.svm.solution import SVMSolution

_SHOWN = 6  # rows of a long table


def demo(*, figures: Path = Path("svmqp-demo")) -> int:
    """Solve the worked examples, Stigler's diet and the breast-cancer data from both sides.

    Parameters
    ----------
    figures
        The folder to save the figures in.
    """
    figures.mkdir(parents=True, exist_ok=True)
    X, y = load_breast_cancer(return_X_y=True)
    svms = {
        "xor": ("XOR", examples.xor()),
        "five-points": ("Five points on a line", examples.five_points()),
        "rings": ("Two rings", KernelDual(*examples.rings(), Gaussian(sigma=1.0), C=1.0)),
        "breast-cancer": ("Wisconsin breast-cancer data, 30 unscaled features", KernelDual(X, y)),
    }
    lps = {
        "pants-and-shirts": ("Pants and shirts", examples.pants_and_shirts()),
        "diet": ("Meat and vegetables", examples.diet()),
        "stigler": ("Stigler's diet, in dollars a day", examples.stigler()),
    }
    certificates: list[Certificate] = []
    for name, (title, model) in svms.items():
        print(f"\n{title}\n{'=' * len(title)}\n{model}\n")
        # By name, since on a larger problem "auto" takes the same native route from either side.
        solutions = model.primal().solve("CLARABEL"), model.solve("OSQP")
        _show_samples(solutions[1])
        certificates += _show_sides(*solutions)
        _draw_svm(solutions[1], figures / f"{name}.png")
    for name, (title, lp) in lps.items():
        print(f"\n{title}\n{'=' * len(title)}\n{lp}\n")
        sides = lp.solve(), lp.dual().solve()
        _show_prices(*sides)
        certificates += _show_sides(*sides)
        _draw_lp(sides[0], figures / f"{name}.png")
    held = sum(certificate.ok for certificate in certificates)
    print(f"\n{held} of {len(certificates)} solves are certified. The figures are in {figures}")
    return UNCERTIFIED if held < len(certificates) else OPTIMAL


def _show(table: pd.DataFrame) -> None:
    print(indent(table.to_string(float_format="{:.10g}".format), "  "), end="\n\n")


def _show_samples(solution: SVMSolution) -> None:
    table = solution.table()
    if len(table) > _SHOWN:
        counts = ", ".join(f"{n} {role}" for role, n in table["role"].value_counts().items())
        print(f"  Roles: {counts}. One of each:")
        table = table.drop_duplicates("role").sort_values("y f(x)")
    _show(table)


def _show_prices(primal: LPSolution, dual: LPSolution) -> None:
    _show(primal.x[primal.x != 0].to_frame())
    _show(pd.concat([primal.slack, primal.shadow_prices, dual.x.rename("dual variable")], axis=1))


def _show_sides(*solutions: SVMSolution | LPSolution) -> list[Certificate]:
    for side, s in zip(("primal", "dual"), solutions, strict=True):
        verdict = "certified" if s.certificate.ok else "NOT certified"
        print(
            f"  {side:<7}{s.objective:<16.12g} relative gap {s.certificate.relative_gap:.0e}, "
            f"{verdict}, by {s.solver}"
        )
    return [s.certificate for s in solutions]


def _draw_svm(solution: SVMSolution, path: Path) -> None:
    drawings = [plot.boundary] * (solution.model.X.shape[1] <= 2) + [plot.multipliers]
    figure = style.figure(len(drawings))
    for draw, ax in zip(drawings, figure.axes, strict=True):
        draw(solution, ax)
    figure.savefig(path, dpi=120)


def _draw_lp(solution: LPSolution, path: Path) -> None:
    if solution.model.A.shape == (2, 2):
        figure = style.figure(2)
        plot.primal_and_dual(solution, figure.axes)
        figure.savefig(path, dpi=120)
