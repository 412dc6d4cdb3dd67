"""``svmqp reuters``: the text-categorisation experiment, beside the published figures."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svmqp.cli.exit_codes import OPTIMAL, UNCERTIFIED
from svmqp.cli.output import output_file
from svmqp.cli.sections import to_one_place
from svmqp.core.files import replacing
from svmqp.core.report import Report, Section
from svmqp.io.reuters import load_reuters
from svmqp.learn.svc import SVC
from svmqp.plot import style
from svmqp.plot.evaluation import precision_recall
from svmqp.reuters import METHODS, Results, compare, experiment, published, vectorise
from svmqp.reuters.methods import named

_DRAWN = ("grain", "crude")


def reuters(
    path: Path | None = None,
    /,
    *,
    method: Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)] = METHODS,
    topics: int | None = None,
    tune: Annotated[bool, Parameter(negative=())] = False,
    figure: Path = Path("reuters.png"),
) -> int:
    """Compare SVMs with older methods on Reuters-21578, and with the published figures.

    Parameters
    ----------
    path
        The archive or its folder. By default it is looked for in SVMQP_DATA, or downloaded once.
    method
        Run only this method; repeat the option for more. They are rocchio, naive-bayes, trees,
        k-nn, linear, polynomial and gaussian.
    topics
        Use only so many of the commonest topics, and not all 90.
    tune
        Choose each method's setting again, on the training stories alone. That is how the
        defaults were chosen.
    figure
        The .png, .svg or .pdf file for the precision-recall curves of grain and crude.
    """
    target = output_file(figure, (".png", ".svg", ".pdf"), path)
    recipes = dict(map(named, method))
    task = vectorise(load_reuters(path), topics)
    settings = {name: experiment.tune(task, name).idxmax() if tune else None for name in recipes}
    results = compare(task, {name: recipes[name].estimator(v) for name, v in settings.items()})
    drawn = _draw(results, target)
    svms = {name: model for name, model in results.models.items() if isinstance(model, SVC)}
    chosen = [
        f"{name}, {recipe.parameter} = {getattr(results.models[name], recipe.parameter):g}"
        for name, recipe in recipes.items()
    ]
    text = [
        f"Settings, chosen on the training stories: {'; '.join(chosen)}.",
        "An average pools its topics' scores under one threshold.",
    ]
    body = [
        Section("Break-even points (%)", text, to_one_place(results.table())),
        Section("Published by Dumais et al. (1998)", table=to_one_place(published("Dumais"))),
        Section("Published by Joachims (1998)", table=to_one_place(published("Joachims"))),
        Section("Certificates", [_verdict(name, svc) for name, svc in svms.items()]),
        Section("Curves", [f"Precision and recall for {' and '.join(drawn)} are in {target}."]),
    ]
    Report(f"Reuters-21578, ModApte split: {task}", body).print()
    return UNCERTIFIED if any(svc.fit_status_ for svc in svms.values()) else OPTIMAL


def _draw(results: Results, target: Path) -> list[str]:
    """Draw grain and crude, or if those were left out the rarest topics that were not."""
    known = results.task.Y_test.columns.tolist()
    topics = list(_DRAWN) if set(_DRAWN) <= set(known) else known[-2:]
    sheet = style.figure(len(topics))
    for topic, ax in zip(topics, sheet.axes, strict=True):
        precision_recall(*results.topic(topic), ax)
    with replacing(target) as scratch:
        sheet.savefig(scratch, dpi=120)
    return topics


def _verdict(name: str, svc: SVC) -> str:
    table = svc.table()
    return (
        f"{name}: {table['certified'].sum()} of {len(table)} fits are certified optimal; the "
        f"largest gap or residual is {table['residual'].max():.1e}."
    )
