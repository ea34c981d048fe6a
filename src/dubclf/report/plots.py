"""Every plot, as the bytes of a PNG."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dubclf.analysis.fit_calibration import coverage_curve
from dubclf.analysis.reliability import Reliability
from dubclf.fits.records import ModelRecord
from dubclf.support.console import printable
from dubclf.support.errors import shorten
from dubclf.support.language import tr

Arguments = ParamSpec("Arguments")
# DejaVu Sans comes with matplotlib and has Cyrillic. Without parse_math, `$…$` in a label would be a formula.
STYLE: Any = [
    "seaborn-v0_8-whitegrid",
    "seaborn-v0_8-colorblind",
    {"font.family": "DejaVu Sans", "text.parse_math": False},
]
COLOURS = [f"C{index}" for index in range(6)]


def png(draw: Callable[Arguments, Figure]) -> Callable[Arguments, bytes]:
    @wraps(draw)
    def render(*arguments: Arguments.args, **options: Arguments.kwargs) -> bytes:
        with mpl.style.context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # an emoji in a label is drawn as a box
            content = io.BytesIO()
            draw(*arguments, **options).savefig(content, format="png", dpi=100, pil_kwargs={"compress_level": 3})
        return content.getvalue()

    return render


@png
def history_plot(record: ModelRecord) -> Figure:
    fits = record.cv.fits
    has_curves, has_stop = bool(fits[0].epochs), any(fit.stop_rows for fit in fits)
    panels = 1 + has_curves + 2 * has_stop
    figure = Figure(figsize=(11 if panels > 1 else 6, 7.5 if has_stop else 4), layout="constrained")
    figure.suptitle(tr("{}: CV score {:.3f}", record.cv.source.name, record.cv.score))
    axes = list(figure.subplots(2 if has_stop else 1, min(panels, 2), squeeze=False).flat)
    colours = [COLOURS[fold % len(COLOURS)] for fold in range(len(fits))]
    if has_curves:
        import seaborn as sns  # slow to import, so the plots of a refresh do without it

        curves = {tr("fold {}", fold + 1): dict(fit.loss_curve) for fold, fit in enumerate(fits)}
        curves[tr("final fit")] = dict(record.final.loss_curve)
        sns.lineplot(curves, palette=[*colours, "black"], dashes=False, errorbar=None, ax=axes[0])
        axes[0].set(title=tr("Training loss"), xlabel=tr("epoch"))
        axes[0].legend(ncols=2, fontsize=8)
    for axis, measure in zip(axes[1:], ("loss", "score") if has_stop else (), strict=False):
        for fit, colour in zip(fits, colours, strict=True):
            if fit.stop_rows and fit.best_epoch:
                values = [getattr(epoch, f"stop_{measure}") for epoch in fit.epochs]
                axis.plot(range(1, len(values) + 1), values, color=colour)
                axis.plot(fit.best_epoch, values[fit.best_epoch - 1], "o", color=colour)
        axis.set(
            title=tr(
                "Early-stopping loss (dot: the epoch kept)"
                if measure == "loss"
                else "Early-stopping score (dot: the epoch kept)"
            ),
            xlabel=tr("epoch"),
        )
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    bars = axes[-1].bar([str(fold + 1) for fold in range(len(fits))], record.cv.fold_scores, color=colours)
    axes[-1].bar_label(bars, fmt="%.3f", fontsize=9, rotation=0 if len(fits) <= 8 else 90)
    axes[-1].set(title=tr("Score on each held-out fold"), xlabel=tr("fold"), ylim=(0, 1.08))
    axes[-1].grid(False, axis="x")
    return figure


@png
def reliability_plot(columns: dict[str, Reliability]) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot([0, 1], [0, 1], color="0.6", linestyle=":")
    lines = []
    for index, seen in enumerate(columns.values()):
        colour = COLOURS[index % len(COLOURS)]
        stated, reached, rows = zip(*seen.bins(), strict=True)
        lines += left.plot(stated, reached, color=colour)
        left.scatter(stated, reached, s=10 + 300 * np.array(rows) / sum(rows), color=colour)
        _, accuracy, share = zip(*coverage_curve(seen.confidences, seen.correct), strict=True)
        right.plot(share, accuracy, color=colour)
    left.set(
        title=tr("Is it right as often as it says?"), xlabel=tr("confidence (dot size: rows)"), ylabel=tr("accuracy")
    )
    left.legend(lines, map(short_label, columns))
    right.set(
        title=tr("Answering only the surest rows"),
        xlabel=tr("share of rows answered"),
        ylabel=tr("accuracy"),
        xlim=(0, 1.02),
    )
    return figure


@png
def trend_plot(labels: Sequence[str], scores: dict[str, list[float]]) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axis = figure.subplots()
    axis.legend(axis.plot(np.transpose(list(scores.values())), marker="o"), scores)
    shown = range(len(labels) - 1, -1, -(len(labels) // 8 + 1))
    axis.set_xticks(shown, [labels[at] for at in shown])
    axis.set(title=tr("CV score by snapshot, each on its own rows"), xlim=(-0.3, len(labels) - 0.7))
    axis.margins(y=0.2)
    return figure


@png
def learning_plot(curves: dict[str, list[tuple[int, float]]]) -> Figure:
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axis = figure.subplots()
    for name, points in curves.items():
        axis.plot(*zip(*points, strict=True), marker="o", label=name)
    axis.set(title=tr("Score by the number of training rows"), xlabel=tr("rows"), xlim=0)
    axis.legend()
    return figure


def short_label(text: str) -> str:
    return shorten(printable(text), 28)
