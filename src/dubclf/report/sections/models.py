"""Which model, and do several together do better?"""

from statistics import median

from dubclf.analysis.intervals import FEW_GROUPS
from dubclf.classifiers.protocol import FitLog
from dubclf.fits.records import ModelRecord
from dubclf.report.document import Block, Bullets, Folded, Heading, Paragraph, TableBlock, headers, paragraph, say
from dubclf.report.results import Result, Results
from dubclf.support.console import duration
from dubclf.support.language import number, tr


def which_model(results: Results) -> list[Block]:
    leader, *others = results.models
    costs = headers("Model | Made from | Trained on | CV score | Training time | Size | Rows a second")
    blocks: list[Block] = [
        Heading(tr("Which model?")),
        TableBlock(costs, [_costs(result, results) for result in results.all], worded=(0, 1, 2)),
    ]
    for other in others:
        gap = leader.measures.score - other.measures.score
        verdict = tr("really ahead" if gap.low > 0 else "too close to call")
        blocks.append(
            paragraph("On the same rows, {} is {} against {}: {}.", leader.title, gap.signed, other.title, verdict)
        )
    by_column = [
        [column, name, str(measures.accuracy[column]), str(measures.macro_f1[column])]
        for column in results.rows.targets
        for name, measures in results.measures.items()
    ]
    table = TableBlock(headers("Label column | Model | Accuracy | Macro-F1"), by_column, worded=(0, 1))
    limits = say(
        "The score is {} on out-of-fold predictions, averaged over the label columns. ± is a 95% interval from "
        "resampling the groups. It leaves out seed noise: another seed would move an encoder's score a little more.",
        results.aim.name,
    )
    if results.account.groups < FEW_GROUPS:
        limits += say(" **With fewer than {} groups the intervals run narrow.**", FEW_GROUPS)
    if any(column.multi_label for column in results.rows.schema.columns):
        limits += say(" In a multi-label column, an answer is right only if all its classes are.")
    blocks += [Folded(tr("Each label column"), [table]), Paragraph(limits)]
    if unranked := results.ranking.unranked:
        cells = [
            [entry.name, _why(entry.why), "" if entry.score is None else f"{entry.score:.3f}"] for entry in unranked
        ]
        blocks.append(TableBlock(headers("Not ranked | Why | Old score"), cells, worded=(0, 1)))
    notes = {(model.name, str(note)) for model in results.models for fit in _fits(model.parts[0]) for note in fit.notes}
    if notes:
        blocks.append(Bullets([say("{}: {}", name, note) for name, note in sorted(notes)]))
    return blocks


def do_several_do_better(results: Results) -> list[Block]:
    joined = results.blend
    alone = results.models[0]
    is_tuned = joined is not None and len(joined.parts) == 1
    heading = Heading(tr("Does tuning the answers help?" if is_tuned else "Do the models do better together?"))
    if joined is None and results.ranking.settings.stack:
        return [heading, paragraph("The models have learned too little for that.")]
    if joined is None:
        return [heading, paragraph("That needs an encoder and a linear model, both with current results.")]
    gain = joined.measures.score - alone.measures.score
    accuracy = joined.measures.mean_accuracy - alone.measures.mean_accuracy
    line = say(gain.verdict("**Yes.**", "**No.**", "**Not clearly.**")) + say(
        " Against {}, the best single model, {} has {} in score and {} in accuracy. Each fold is answered with weights "
        "that were fitted on the others.",
        alone.title,
        joined.title,
        gain.signed,
        accuracy.signed,
    )
    return [heading, Paragraph(line)]


def size(result: Result, results: Results) -> str:
    """Of its folder. That of the choice also holds the model that plain torch gets, be it a member or not."""
    root = results.root.parts if results.root and result is results.best else []
    sizes = {part.cv.source.name: part.size_bytes for part in [*result.parts, *root]}
    return tr("{:,.0f} MB", max(1, sum(sizes.values()) / 1e6))


def speed(result: Result) -> str:
    """Rows a second, when each member answers each row in turn."""
    speeds = [median(fit.rows_per_second or 1 for fit in part.cv.fits) for part in result.parts]
    return number(1 / sum(1 / rows_per_second for rows_per_second in speeds))


def _why(reason: str) -> str:
    return {
        "earlier snapshot": tr("stale: trained on an earlier snapshot"),
        "other settings": tr("stale: its settings have changed"),
        "other checkpoint": tr("stale: its checkpoint has changed"),
        "other version": tr("stale: this release of dubclf trains it otherwise"),
        "quick run": tr("from a quick run, which is ranked only with runs like it"),
        "full run": tr("from a full run, which is never ranked with a quick one"),
        "unfinished": tr("stale: its last run did not finish"),
        "not trained": tr("not trained on this data set"),
    }[reason]


def _fits(record: ModelRecord) -> list[FitLog]:
    return [*record.cv.fits, record.final]


def _costs(result: Result, results: Results) -> list[str]:
    made_from = "; ".join(part.cv.source.entry.describe() for part in result.parts)
    time = duration(sum(fit.seconds for part in result.parts for fit in _fits(part)))
    device = result.parts[0].final.device
    score = f"{result.measures.score.value:.3f}"
    return [result.title, made_from, device, score, time, size(result, results), speed(result)]
