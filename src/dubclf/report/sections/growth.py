"""Would more rows help, and which?"""

from functools import lru_cache

import numpy as np

from dubclf.analysis.gains import by_doubling, small_and_weak
from dubclf.dataset.account import NO_LABEL, rows_in_words
from dubclf.fits.curve import score_on_scored_rows, scored_rows
from dubclf.portable.schema import take
from dubclf.report.document import Block, Bullets, Figure, Heading, paragraph, say
from dubclf.report.plots import learning_plot
from dubclf.report.results import Results
from dubclf.support.errors import listing
from dubclf.support.language import tr

WORTH_LABELLING = 0.01


@lru_cache(maxsize=1)
def learning_curves(results: Results) -> dict[str, list[tuple[int, float]]]:
    """Of the cheap models, the best first. The last point is the folds' own."""
    curves, rows = {}, results.rows
    for model in results.models:
        if smaller := (fits := model.parts[0].cv.fits)[0].learning_curve:
            whole = score_on_scored_rows(rows, take(model.oof.logits, scored_rows(rows)))
            curves[model.name] = [*smaller, (round(np.mean([fit.train_rows for fit in fits])), whole)]
    return curves


def doubling_gain(results: Results) -> float | None:
    gains = [by_doubling(curve, results.best.measures.score.value) for curve in learning_curves(results).values()]
    return float(np.mean(gains)) if gains else None


def would_more_rows_help(results: Results) -> list[Block]:
    heading, gain = Heading(tr("Would more rows help?")), doubling_gain(results)
    if gain is None:
        return [heading, paragraph("A learning curve needs a linear or frozen model, and about 100 rows.")]
    template = (
        "**{}** Doubling the rows, to {:,}, would probably give a score of about {:.2f} ({:+.2f}). It is a "
        "rough guess from this curve."
    )
    verdict = tr("Yes." if gain >= WORTH_LABELLING else "Hardly.")
    figure = Figure("figures/learning.png", tr("Learning curve"), learning_plot(learning_curves(results)))
    return [
        heading,
        paragraph(template, verdict, 2 * len(results.rows), results.best.measures.score.value + gain, gain),
        figure,
    ]


def what_to_label_next(results: Results) -> list[Block]:
    waiting = sum(len(aside.lines) for aside in results.account.set_aside if aside.cause == NO_LABEL)
    lines = [say("`dubclf suggest POOL` ranks the texts of another file by uncertainty and variety.")]
    if waiting:
        lines = [say("The file has {} with no label, which `dubclf suggest` ranks.", rows_in_words(waiting))]
    for column, account in zip(results.rows.schema.columns, results.account.columns, strict=True):
        truth, is_junk = results.rows.targets[column.name], np.isin(column.classes, list(account.junk))
        _, weak = small_and_weak(truth, results.best.oof.predicted[column.name], is_junk)
        if names := [f"{column.classes[at]} ({truth.matrix[:, at].sum()})" for at in weak]:
            lines.append(
                say("In {}, more rows count most for these small, weak classes: {}.", column.name, listing(names, 12))
            )
    return [Heading(tr("What should be labelled next?")), Bullets(lines)]
