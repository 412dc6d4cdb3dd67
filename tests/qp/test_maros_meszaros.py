"""The Maros-Meszaros QPs, written as cvxpy models, against their published optima."""

from dataclasses import replace

import pandas as pd
import pytest

import svmqp
from benchmarks.maros_meszaros import model
from svmqp.core.deadline import Deadline
from svmqp.frontend.model import Model
from svmqp.qp import proofs
from svmqp.qp.correction import Correction
from svmqp.qp.exact import exact_proof
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared

FOLDER = SHARED / "data" / "qp"
PUBLISHED = {}
if FOLDER.is_dir():
    PUBLISHED = pd.read_csv(FOLDER / "optimal.csv", index_col="name").published.to_dict()
# Rounding errors in these files' right-hand sides make them infeasible as they are stored.
INFEASIBLE = {"QBORE3D", "QETAMACR", "QFORPLAN", "QPILOTNO", "QSCFXM3", "QSCORPIO"}
QUICK = {"HS268", "DUALC1", "PRIMALC1", "QAFIRO", "QBORE3D", "QCAPRI", "QPCBLEND", "QSHARE2B"}


def cases(names):
    return [pytest.param(n, marks=[] if n in QUICK else pytest.mark.slow) for n in sorted(names)]


def published(name):
    return pytest.approx(PUBLISHED[name], rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("name", cases(set(PUBLISHED) - INFEASIBLE - {"VALUES"}))
def test_certified_at_the_published_optimum(name):
    s = svmqp.solve(model(FOLDER / f"{name}.mat"))
    assert s.certificate.ok
    assert s.objective == published(name)


@pytest.mark.parametrize("name", cases(INFEASIBLE))
def test_certified_once_the_roundoff_is_removed(name):
    s = svmqp.solve(model(FOLDER / f"{name}.mat", clean=True))
    assert s.certificate.ok
    assert s.objective == published(name)


@pytest.mark.parametrize("name", cases(INFEASIBLE))
def test_infeasible_as_stored_and_so_solved_with_an_assumption(name):
    problem = model(FOLDER / f"{name}.mat")
    s = svmqp.solve(problem)
    assert s.certificate.ok and "look like rounding errors" in s.certificate.assumptions[0]
    assert s.objective == published(name)

    constraints = replace(Model.of(problem).program, P=None)
    move = Correction.of(constraints, s._point.extended[0]).lp
    assert exact_proof(constraints, proofs.feasibility(move, Deadline())).any()


def test_the_slightly_nonconvex_one_is_refused():
    with pytest.raises(svmqp.InputError, match=r"not convex.*eigenvalue -6\.37e-06"):
        svmqp.solve(model(FOLDER / "VALUES.mat"))
