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

# The least gain in score for which twice the rows are recommended.
WORTH_LABELLING = 0.01
CLASSES_SHOWN = 12


@lru_cache(maxsize=1)  # two sections ask for them, and each curve's last point takes a calibration
def learning_curves(results: Results) -> dict[str, list[tuple[int, float]]]:
    """Points of (training rows, score) for each model that has a learning curve, the best model first.

    Only cheap models have one. Its smaller sizes were fitted with the first fold, and its last point is the folds' own.
    """
    curves = {}
    for model in results.models:
        fits = model.parts[0].cv.fits
        smaller_sizes = fits[0].learning_curve
        if smaller_sizes:
            full_size = round(np.mean([fit.train_rows for fit in fits]))
            full_score = score_on_scored_rows(results.rows, take(model.oof.logits, scored_rows(results.rows)))
            curves[model.name] = [*smaller_sizes, (full_size, full_score)]
    return curves


def doubling_gain(results: Results) -> float | None:
    """The least that twice the rows would probably add to the best score, as the mean over any curves."""
    # The curves are of macro-F1, whose error falls about as fast as accuracy's.
    gains = [by_doubling(curve, results.best.measures.score.value) for curve in learning_curves(results).values()]
    return float(np.mean(gains)) if gains else None


def would_more_rows_help(results: Results) -> list[Block]:
    """The section with the learning curves, and what twice the rows would add."""
    heading = Heading(tr("Would more rows help?"))
    gain = doubling_gain(results)
    if gain is None:
        return [
            heading,
            paragraph("A learning curve needs a linear or frozen model, and about 100 rows in a few dozen groups."),
        ]
    if gain >= WORTH_LABELLING:
        template = (
            "**Yes.** Doubling the rows, to {:,}, would probably add at least {:.2f} to the score, and often more."
        )
        verdict = paragraph(template, 2 * len(results.rows), gain)
    else:
        verdict = paragraph("**Perhaps not.** This curve is too flat to promise a gain from doubling the rows.")
    return [
        heading,
        verdict,
        Figure("figures/learning.png", tr("Learning curve"), learning_plot(learning_curves(results))),
    ]


def unlabelled_rows(results: Results) -> int:
    return sum(len(aside.lines) for aside in results.account.set_aside if aside.cause == NO_LABEL)


def what_to_label_next(results: Results) -> list[Block]:
    """The section that points to `dubclf suggest`, and names each column's small, weak classes with their rows."""
    unlabelled = unlabelled_rows(results)
    if unlabelled:
        lines = [say("The file has {} with no label, which `dubclf suggest` ranks.", rows_in_words(unlabelled))]
    else:
        lines = [say("`dubclf suggest POOL` ranks the texts of another file by uncertainty and variety.")]
    for column, account in zip(results.rows.schema.columns, results.account.columns, strict=True):
        truth = results.rows.targets[column.name]
        is_junk = np.isin(column.classes, list(account.junk))
        weak = small_and_weak(truth, results.best.oof.predicted[column.name], skipped=is_junk)
        names = [f"«{column.classes[index]}» ({truth.matrix[:, index].sum()})" for index in weak]
        if names:
            template = "In {}, more rows count most for these small, weak classes: {}."
            lines.append(say(template, column.name, listing(names, CLASSES_SHOWN)))
    return [Heading(tr("What should be labelled next?")), Bullets(lines)]
