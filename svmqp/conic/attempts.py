"""Which solver runs when, in what units, and with what settings."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from svmqp.conic import backends
from svmqp.conic.backends import Claim, Proposal, Request
from svmqp.conic.program import ConePoint, ConeProgram
from svmqp.conic.scaling import Balance, ConeScaling, balance_at
from svmqp.core.deadline import Deadline

_CAREFUL = Request(accuracy=1e-14, careful=True)
_REBALANCINGS = 8
_TINY = 2.0**-50
_WIDEST = 500  # powers of two; a wider balance has squares that overflow
# Powers of two by which a balance must move to be worth a solve: the first time, and later.
_LOPSIDED, _NEW_UNITS = 3, 10


class Schedule:
    """The solves of a program, each in units that the last one suggests.

    Iteration gives the arguments of ``solve``, which must be called before the next are asked for.
    """

    def __init__(self, program: ConeProgram, solver: str, deadline: Deadline) -> None:
        self.program, self.solver, self.deadline = program, solver, deadline
        self.proposals: list[Proposal] = []  # in the program's own units

    def __iter__(self) -> Iterator[tuple[ConeScaling, Request]]:
        plain = ConeScaling(self.program)
        if self.solver == "SCS":
            yield plain, Request("SCS", careful=True)
            yield from self._rebalanced(Request("SCS", careful=True), rounds=1)
            return
        yield plain, Request()
        first = self.proposals[:1]
        yield from self._rebalanced(_CAREFUL, _REBALANCINGS)
        if (balance := self._balance_at_bounds()) is not None:
            yield ConeScaling(self.program, balance), _CAREFUL
        near = next((point for point, claim in first if claim is Claim.OPTIMAL), None)
        yield ConeScaling(self.program, near=near), _CAREFUL
        yield plain, _CAREFUL._replace(regularisation=1e-13)
        if self.solver == "auto":
            yield plain, Request("SCS")

    def solve(self, scaling: ConeScaling, request: Request) -> Proposal:
        """A solver's proposal, in the program's own units."""
        point, claim = backends.solve(scaling.program, request, self.deadline)
        self.proposals.append(Proposal(scaling.unscaled(point), claim))
        return self.proposals[-1]

    def _rebalanced(self, request: Request, rounds: int) -> Iterator[tuple[ConeScaling, Request]]:
        """A solver gets some eight digits nearer to a far optimum in each round.

        On the way it may take the problem for infeasible, and its false proof shows where to go.
        Such a round needs no polish, and counts half.
        """
        powers, left = np.zeros(self.program.h.size), float(rounds)
        while self.proposals and left > 0:
            point, claim = self.proposals[-1]
            left -= 0.5 if claim is Claim.INFEASIBLE else 1
            balance = self._balance(point, claim)
            move = np.abs(balance.powers - powers).max(initial=0.0)
            if move < (_NEW_UNITS if powers.any() else _LOPSIDED):
                return
            if claim is Claim.INFEASIBLE and np.abs(balance.powers).max() > _WIDEST:
                return
            powers, near = balance.powers, point if claim is Claim.OPTIMAL else None
            yield ConeScaling(self.program, balance, near), request

    def _balance_at_bounds(self) -> Balance | None:
        """For variables of the sizes that linear rows suggest, if one is too tiny for a solver."""
        program = self.program
        rows = (program.h != 0) & ~program.product.curved
        G, x = program.G[rows].tocoo(), np.full(program.c.size, np.inf)
        with np.errstate(all="ignore"):
            np.minimum.at(x, G.col, np.abs(program.h[rows][G.row] / G.data))
        return balance_at(program, np.where(x < np.inf, x, 0.0)) if (x < _TINY).any() else None

    def _balance(self, point: ConePoint, claim: Claim) -> Balance:
        if claim is not Claim.INFEASIBLE:
            return balance_at(self.program, point.x)
        product = self.program.product
        sizes = np.abs(point.rotated(product))
        return Balance(product, np.where(sizes > 0, sizes, product.largest(sizes)), dual=True)
