"""Changing what models/best holds. Whoever calls these has made the choice, and holds the project's lock."""

from dataclasses import replace
from pathlib import Path

from dubclf.analysis.scorecard import Scorecard
from dubclf.portable.saved import open_saved
from dubclf.release.decision import Refusal
from dubclf.release.events import Action, Mark
from dubclf.release.history import History, read_history
from dubclf.release.kept import KeptModels
from dubclf.release.model import RELEASE, ReleasedModel
from dubclf.support.checksums import CHECKSUMS
from dubclf.support.console import note, warn
from dubclf.support.errors import NewerFormatError, UserError
from dubclf.support.files import new_folder, replace_folder, whole_folder, write_text
from dubclf.support.language import speaking, tr
from dubclf.support.layout import Layout
from dubclf.support.params import read_params, report_language


def checked_history(layout: Layout) -> History:
    """The history, with models/best checked. If that is missing or damaged, the ledger's model is put back there."""
    folder = whole_folder(layout.best)
    if folder != layout.best:
        folder.rename(layout.best)  # a run died between its two renames
    history = read_history(layout)
    for (_, old), new in history.renumbered.items():
        note(tr("Batch {} is now batch {}, as a pull or a checkout has brought another copy's batches.", old, new))
    if _is_whole(layout.best):
        return history
    key = KeptModels(layout.kept).last_whole(list(history.ledger.releases()))
    if key is None:
        return replace(history, in_use=None)
    with new_folder(layout.best) as draft:
        KeptModels(layout.kept).copy_out(key, draft, replaced=layout.best)
    note(tr("{} was missing or damaged, so model {} is put back there.", layout.best, history.ledger.numbers()[key]))
    return read_history(layout)


def _is_whole(folder: Path) -> bool:
    if not (folder / "dub_config.json").exists() and not (folder / CHECKSUMS).exists():
        return False
    try:
        open_saved(folder)
    except NewerFormatError:
        raise
    except UserError as error:
        warn(tr("{} It cannot be compared with, and will be replaced.", error))
        return False
    return True


def install(
    model: ReleasedModel,
    history: History,
    action: Action,
    refusal: Refusal | None = None,
    test: Scorecard | None = None,
    mark: Mark | None = None,
) -> None:
    """Put the model, whose folder is a draft, in the place of models/best.

    The ledger is written first. If the run dies after that, the next reading finds the old model and records so.
    """
    layout = history.layout
    history.record_outcome(action, model.release, refusal, test, mark)
    history.save()
    if history.in_use:
        _keep(history.in_use, layout)
    if history.in_use is None or history.in_use.release.key != model.release.key:
        _mark_the_summary_as_outdated(layout)
    model.describe_in_folder()
    replace_folder(layout.best, model.folder)
    _keep(replace(model, folder=layout.best), layout)
    KeptModels(layout.kept).prune(list(history.ledger.releases()))


def hold(in_use: ReleasedModel, history: History, refusal: Refusal, test: Scorecard | None) -> None:
    """Leave the model in use where it is, and record what was refused."""
    history.record_outcome("hold", in_use.release, refusal, test, history.mark)
    history.save()
    _keep(in_use, history.layout)
    KeptModels(history.layout.kept).prune(list(history.ledger.releases()))


def _mark_the_summary_as_outdated(layout: Layout) -> None:
    """The report stage writes the summary afresh. Should the run die before that, the old one opens with this."""
    with speaking(report_language(read_params())):
        warning = tr(
            "This summary may describe an earlier model: a later run was replacing models/best, and has not written "
            "its own summary. Run dubclf repro or dubclf train."
        )
    if layout.summary.exists():
        markdown = layout.summary.read_text(encoding="utf-8", errors="replace")
        if warning not in markdown:
            write_text(layout.summary, f"**{warning}**\n\n{markdown}")
    page = layout.summary.with_suffix(".html")
    if page.exists():
        html = page.read_text(encoding="utf-8", errors="replace")
        if warning not in html:
            write_text(page, html.replace("<body>", f"<body>\n<p><strong>{warning}</strong></p>", 1))


def _keep(model: ReleasedModel, layout: Layout) -> None:
    """The model in use may not be kept yet, if it came from a clone, a checkout or dubclf 0.1."""
    if model.release.is_quick:
        return
    if not (model.folder / RELEASE).exists():
        model.describe_in_folder()
    KeptModels(layout.kept).add(model)
