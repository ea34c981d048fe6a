"""The plots that matplotlib draws. Each public function returns the bytes of a PNG."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import accumulate
from typing import Any, ParamSpec

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dubclf.analysis.reliability import Reliability
from dubclf.classifiers.protocol import Epoch, FitLog
from dubclf.fits.records import ModelRecord
from dubclf.portable.calibration import Calibrations
from dubclf.support.console import printable
from dubclf.support.errors import shorten
from dubclf.support.language import language, tr

Arguments = ParamSpec("Arguments")
# These styles and DejaVu Sans, which has Cyrillic, come with matplotlib. Without parse_math, `$…$` in a label would
# be a formula.
STYLE: Any = [
    "seaborn-v0_8-whitegrid",
    "seaborn-v0_8-colorblind",
    {"font.family": "DejaVu Sans", "text.parse_math": False, "figure.dpi": 100},
]
STYLE_COLOURS = 6
MOST_SNAPSHOT_LABELS = 8

# By record and language. `train` asks for the best model's twice: in `evaluate`, and again in `report`.
_history_plots: dict[tuple[str, str], bytes] = {}


def as_png(draw: Callable[Arguments, Figure]) -> Callable[Arguments, bytes]:
    """Makes a function that returns a figure draw it in the report's style, and return the bytes of its PNG."""

    @wraps(draw)
    def render(*arguments: Arguments.args, **options: Arguments.kwargs) -> bytes:
        content = io.BytesIO()
        with mpl.style.context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # an emoji in a label is drawn as a box
            figure = draw(*arguments, **options)
            # `savefig` would draw the figure twice, the first time only to lay it out.
            FigureCanvasAgg(figure).print_png(content, pil_kwargs={"compress_level": 3})
        return content.getvalue()

    return render


def history_plot(record: ModelRecord) -> bytes:
    """How a model's training went: the score on each fold, and any curves of its loss and of its early stopping."""
    key = (record.model_dump_json(), language.get())
    if key not in _history_plots:
        _history_plots[key] = _draw_history(record)
    return _history_plots[key]


@as_png
def _draw_history(record: ModelRecord) -> Figure:
    fits = record.cv.fits
    if any(fit.stop_rows for fit in fits):
        figure = Figure(figsize=(11, 7.5), layout="constrained")
        training, stop_loss, stop_score, folds = figure.subplots(2, 2).flat
        _draw_training_loss(training, record)
        _draw_early_stopping(stop_loss, fits, lambda epoch: epoch.stop_loss)
        stop_loss.set_title(tr("Early-stopping loss (dot: the epoch kept)"))
        _draw_early_stopping(stop_score, fits, lambda epoch: epoch.stop_score)
        stop_score.set_title(tr("Early-stopping score (dot: the epoch kept)"))
    elif fits[0].epochs:
        figure = Figure(figsize=(11, 4), layout="constrained")
        training, folds = figure.subplots(1, 2)
        _draw_training_loss(training, record)
    else:
        figure = Figure(figsize=(6, 4), layout="constrained")
        folds = figure.subplots()
    _draw_fold_scores(folds, record.cv.fold_scores)
    figure.suptitle(tr("{}: macro-F1 {:.3f} in CV", record.cv.source.name, record.cv.score))
    return figure


def _draw_training_loss(axes: Axes, record: ModelRecord) -> None:
    for fold, fit in enumerate(record.cv.fits):
        _draw_points(axes, fit.loss_curve, color=_colour(fold), label=tr("fold {}", fold + 1))
    _draw_points(axes, record.final.loss_curve, color="black", label=tr("final fit"))
    axes.set(title=tr("Training loss"), xlabel=tr("epoch"))
    axes.legend(ncols=2, fontsize=8)


def _draw_early_stopping(axes: Axes, fits: list[FitLog], measure: Callable[[Epoch], Any]) -> None:
    for fold, fit in enumerate(fits):
        if fit.stop_rows and fit.best_epoch:
            values = [measure(epoch) for epoch in fit.epochs]
            axes.plot(range(1, len(values) + 1), values, color=_colour(fold))
            axes.plot(fit.best_epoch, values[fit.best_epoch - 1], "o", color=_colour(fold))
    axes.set_xlabel(tr("epoch"))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_fold_scores(axes: Axes, scores: list[float]) -> None:
    folds = range(len(scores))
    bars = axes.bar([str(fold + 1) for fold in folds], scores, color=[_colour(fold) for fold in folds])
    axes.bar_label(bars, fmt="%.3f", fontsize=9, rotation=0 if len(scores) <= 8 else 90)
    axes.set(title=tr("Score on each held-out fold"), xlabel=tr("fold"), ylim=(0, 1.08))
    axes.grid(False, axis="x")


@as_png
def reliability_plot(columns: dict[str, Reliability], calibrations: Calibrations) -> Figure:
    """A reliability diagram, and beside it the share answered at each promised accuracy, for each label column."""
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    diagram, coverage = figure.subplots(1, 2)
    diagram.plot([0, 1], [0, 1], color="0.6", linestyle=":")
    lines = []
    for index, (name, reliability) in enumerate(columns.items()):
        confidences, accuracies, rows = zip(*reliability.bins(), strict=True)
        lines += diagram.plot(confidences, accuracies, color=_colour(index))
        diagram.scatter(confidences, accuracies, s=10 + 300 * np.array(rows) / sum(rows), color=_colour(index))
        # Where a larger share can promise more, `predict` takes that one.
        promises = calibrations[name].promises()
        most_promised = accumulate((promise.accuracy for promise in promises), max)
        points = [(promise.share, accuracy) for promise, accuracy in zip(promises, most_promised, strict=True)]
        _draw_points(coverage, points, color=_colour(index))
    diagram.set(
        title=tr("Is it right as often as it says?"), xlabel=tr("confidence (dot size: rows)"), ylabel=tr("accuracy")
    )
    diagram.legend(lines, map(short_label, columns))
    coverage.set(
        title=tr("Answering only the surest rows"),
        xlabel=tr("share of rows answered"),
        ylabel=tr("accuracy that can be promised"),
        xlim=(0, 1.02),
    )
    return figure


@as_png
def trend_plot(labels: Sequence[str], scores: dict[str, list[float]]) -> Figure:
    """Each model's score by snapshot. `labels` names the snapshots, oldest first; a missing score is NaN."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.subplots()
    lines = axes.plot(np.transpose(list(scores.values())), marker="o")
    axes.legend(lines, scores)
    # Counted back from the latest, so that it always has its label.
    step = len(labels) // MOST_SNAPSHOT_LABELS + 1
    ticks = range(len(labels) - 1, -1, -step)
    axes.set_xticks(ticks, [labels[tick] for tick in ticks])
    axes.set(title=tr("CV score by snapshot, each on its own rows"), xlim=(-0.3, len(labels) - 0.7))
    axes.margins(y=0.2)
    return figure


@as_png
def learning_plot(curves: dict[str, list[tuple[int, float]]]) -> Figure:
    """Each model's learning curve, from points of (training rows, score)."""
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        _draw_points(axes, points, marker="o", label=name)
    axes.set(title=tr("Macro-F1 by the number of training rows"), xlabel=tr("rows"), xlim=0)
    axes.legend()
    return figure


def short_label(text: str) -> str:
    """A user's name for a class or a column, cut to fit in a plot."""
    return shorten(printable(text), 28)


def _draw_points(axes: Axes, points: Sequence[tuple[float, float]], **style: Any) -> None:
    axes.plot([x for x, _ in points], [y for _, y in points], **style)


def _colour(index: int) -> str:
    return f"C{index % STYLE_COLOURS}"
