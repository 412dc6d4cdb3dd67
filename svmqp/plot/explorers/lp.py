"""The LP explorer."""

from __future__ import annotations

from typing import Any

from svmqp import examples
from svmqp.core.typeset import listing
from svmqp.errors import InfeasibleError
from svmqp.plot.explorers.base import Explorer, pairs, verdict
from svmqp.plot.lp import feasible_region, label_prices, primal_and_dual

# Name, caption and range. A stock below 0 is a debt that no plan can meet.
_SLIDERS = [
    ("buttons", "buttons in stock", -60, 600),
    ("zippers", "zippers in stock", -20, 200),
    ("pants", "profit on pants", 0, 80),
    ("shirts", "profit on shirts", 0, 100),
]


def lp_explorer() -> LPExplorer:
    """Sliders for the stock and profits of ``examples.pants_and_shirts``.

    It shows the primal beside the dual, the slacks, the shadow prices and the gap, or the proof
    that no plan is feasible.
    """
    lp = examples.pants_and_shirts()
    return LPExplorer(**dict(zip(lp.rows + lp.columns, [*lp.row_upper, *lp.c], strict=True)))


class LPExplorer(Explorer):
    """Its settings are stocks, ``buttons`` and ``zippers``, and profits, ``pants``, ``shirts``."""

    _columns = 1

    def _controls(self, widgets: Any) -> dict[str, Any]:
        from svmqp.plot.explorers.slider import Slider

        return {
            name: Slider(caption, range(low, high + 1), caption_width="115px")
            for name, caption, low, high in _SLIDERS
        }

    def _solve(self, settings: dict[str, Any]) -> None:
        self._lp = examples.pants_and_shirts(
            profit=(settings["pants"], settings["shirts"]),
            stock=(settings["buttons"], settings["zippers"]),
        )
        try:
            self.solution, self.error = self._lp.solve(), None
        except InfeasibleError as error:
            self.solution, self.error = None, error

    def _draw(self) -> str:
        if isinstance(self.error, InfeasibleError):
            return self._draw_proof(self.error)
        s = self.solution
        primal_and_dual(s, self.figure.axes)
        ties = s.sensitivity(rows=[], columns=[])
        rows = [
            f"{row} have slack, with {left:.4g} left over" if left else f"{row} are used up"
            for row, left in s.slack.items()
        ]
        lines = [
            verdict(s.certificate),
            f"Make {pairs(s.x.index, s.x)}."
            + " Other plans earn as much." * (ties.primal_unique is False),
            f"The {'; the '.join(rows)}.",
            f"Shadow prices: {pairs(s.shadow_prices.index, s.shadow_prices)}."
            + " Other prices are optimal too." * (ties.dual_unique is False),
        ]
        return "<br>".join(lines)

    def _draw_proof(self, error: InfeasibleError) -> str:
        left, right = self.figure.axes
        feasible_region(self._lp, left).set_title("Primal: infeasible", fontsize="medium")
        feasible_region(self._lp.dual(), right).set_title("Dual: unbounded", fontsize="medium")
        label_prices(right)
        conflict = error.conflict
        bounds = [f"{name} ≥ 0" for name in conflict.index[conflict["kind"] == "bound"]]
        rows = conflict[conflict["kind"] == "row"]
        stocks = [f"{name} used ≤ {stock:g}" for name, stock in rows["bound"].items()]
        debts = [f"{row} in stock" for row in self._lp.rows if self.settings[row] < 0]
        return (
            f"<b>Proved infeasible:</b> {listing(stocks + bounds)} cannot all hold.<br>"
            f"Multipliers: {pairs(conflict.index, conflict['multiplier'])}. Added with these, "
            f"they say 0 ≥ {conflict['multiplier'] @ conflict['bound']:.4g}.<br>"
            f"Raise {listing(debts)} to 0 or more."
        )
