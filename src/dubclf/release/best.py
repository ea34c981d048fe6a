"""The best stage: rank the results that are current, copy the winner to models/best, and add to the history."""

from dubclf.analysis.oof import read_oof
from dubclf.classifiers.loading import whole_model
from dubclf.fits.records import ModelRecord
from dubclf.fits.run import Run
from dubclf.release.blend import cross_validate_blend, save_blend
from dubclf.release.current import Ranking, Unranked, best_settings, shelve_others, standing
from dubclf.release.history import record_run
from dubclf.support.checksums import copy_files, seal
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.files import new_folder, write_json


def run_best(run: Run) -> None:
    rows, layout, quick = run.rows, run.layout, run.quick
    shelve_others(run.compared, layout)
    standings = [standing(name, run) for name in run.compared]
    records = [found.cv for found in standings if isinstance(found, ModelRecord)]
    if not records:
        raise UserError("No model has results for the current rows, settings and checkpoints. Run `dubclf train`.")
    current = {cv.source.name: cv.source for cv in sorted(records, key=lambda cv: (-cv.score, cv.source.name))}
    wanted, scores = best_settings(run.params), {cv.source.name: cv.score for cv in records}
    fine_tuned = [name for name, source in current.items() if source.entry.FINE_TUNES]
    baselines = [name for name, source in current.items() if source.is_baseline]
    best = next(iter(current if wanted.baseline else fine_tuned or current))
    runs = {name: ([source], read_oof(layout.oof(name), rows)) for name, source in current.items()}
    blend = cross_validate_blend([fine_tuned[0], baselines[0]], rows, layout) if fine_tuned and baselines else None
    if blend:
        runs[blend.name] = [current[part] for part in blend.parts], read_oof(layout.blend_oof, rows)
        scores[blend.name] = blend.score
    else:
        layout.blend_oof.unlink(missing_ok=True)

    with new_folder(layout.best) as draft:
        if blend and wanted.blend and blend.score > scores[best]:
            best = blend.name
            save_blend(blend, rows, layout, draft)
        else:
            copy_files(whole_model(layout.model(best)), draft)
        seal(draft)
    unranked = [found for found in standings if isinstance(found, Unranked)]
    write_json(layout.ranking, Ranking(best=best, ranked=list(current), unranked=unranked, blend=blend, quick=quick))
    if not quick:
        record_run(layout.history, rows, runs, best)
    note(f"{layout.best} is {best}, with a CV score of {scores[best]:.3f}.", style="bold")
