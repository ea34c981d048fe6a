"""The best stage: rank the results that are current, and copy the winner to models/best."""

from dubclf.classifiers.settings import model_entries, recorded_settings
from dubclf.dataset.cv_settings import cv_settings
from dubclf.dataset.rows import Rows
from dubclf.release.blend import cross_validate_blend, save_blend
from dubclf.release.settings import best_settings
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.files import copy_files, new_folder, write_json
from dubclf.support.layout import Layout
from dubclf.support.params import Params
from dubclf.support.records import CvRecord, ModelRecord, Quick, Ranking, Unranked, read_record


def run_best(names: list[str], params: Params, rows: Rows, layout: Layout, quick: Quick | None = None) -> None:
    entries, stop_fraction = model_entries(params), cv_settings(params).stop_fraction
    current, unranked = [], []
    for name in names:
        standing = _standing(name, recorded_settings(entries[name], stop_fraction), rows, layout, quick)
        if isinstance(standing, Unranked):
            unranked.append(standing)
        else:
            current.append(standing)
    if not current:
        raise UserError("No model has results for the current rows and settings. Run `dubclf repro` or `dubclf train`.")
    current.sort(key=lambda record: (-record.cv.score, record.cv.source.name))
    wanted = best_settings(params)
    encoders = [record for record in current if record.cv.source.is_encoder]
    linear = [record for record in current if not record.cv.source.is_encoder]
    winner = (current if wanted.baseline else encoders or linear)[0].cv
    name, best_score, blend = winner.source.name, winner.score, None
    with new_folder(layout.best) as draft:
        if encoders and linear:
            blend = cross_validate_blend([encoders[0].cv.source.name, linear[0].cv.source.name], rows, layout)
        else:
            layout.blend_oof.unlink(missing_ok=True)
        if blend and wanted.blend and blend.score > best_score:
            name, best_score = blend.name, blend.score
            save_blend(blend, rows, layout, draft)
        else:
            copy_files(layout.model(name), draft)
    ranked = [record.cv.source.name for record in current]
    write_json(layout.ranking, Ranking(best=name, ranked=ranked, unranked=unranked, blend=blend, quick=quick))
    note(f"{layout.best} is {name}, with a CV score of {best_score:.3f}.", style="bold")


def _standing(
    name: str, settings: dict[str, object], rows: Rows, layout: Layout, quick: Quick | None
) -> ModelRecord | Unranked:
    record = read_record(ModelRecord, layout.model_record(name))
    if record is None or record.cv.source.dataset != rows.manifest.dataset or not layout.model(name).is_dir():
        return Unranked(name=name, why="not trained")
    source, score = record.cv.source, record.cv.score
    if source.quick != quick:
        return Unranked(name=name, why="quick run" if source.quick else "full run", score=score)
    if source.rows_digest != rows.manifest.digest:
        return Unranked(name=name, why="earlier snapshot", score=score)
    # A key that only one side has came or went with a release, and says nothing of what the user changed.
    if any(source.settings.get(key, value) != value for key, value in settings.items()):
        return Unranked(name=name, why="other settings", score=score)
    if read_record(CvRecord, layout.cv_record(name)) != record.cv:
        return Unranked(name=name, why="unfinished", score=score)
    return record
