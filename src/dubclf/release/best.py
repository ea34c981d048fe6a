"""The best stage: rank the results that are current, copy the winner to models/best, and add to the history."""

from dubclf.analysis.oof import write_oof
from dubclf.fits.records import ModelRecord
from dubclf.fits.run import Run
from dubclf.release.choice import choose, write_choice
from dubclf.release.current import Joined, Ranking, Unranked, shelve_others, standing
from dubclf.release.history import record_run
from dubclf.support.console import note
from dubclf.support.errors import UserError
from dubclf.support.files import new_folder, write_json


def run_best(run: Run) -> None:
    rows, layout = run.rows, run.layout
    shelve_others(run.compared, layout)
    standings = [standing(name, run) for name in run.compared]
    if not (records := [found.cv for found in standings if isinstance(found, ModelRecord)]):
        raise UserError("No model has results for the current rows, settings and checkpoints. Run `dubclf train`.")
    choice = choose(records, run)
    with new_folder(layout.best) as draft:
        write_choice(choice, run, draft)

    ranking = Ranking(
        best=choice.winner.name,
        root=choice.root.name if choice.root else None,
        ranked=[model.name for model in choice.models],
        unranked=[found for found in standings if isinstance(found, Unranked)],
        quick=run.quick,
    )
    if (joined := choice.joined) and joined.stack:
        write_oof(layout.blend_oof, rows, joined.oof)
        ranking.blend = Joined(
            title=joined.name, parts=joined.stack.members, score=joined.score, weights=joined.stack.weights
        )
    else:
        layout.blend_oof.unlink(missing_ok=True)
    write_json(layout.ranking, ranking)
    if not run.quick:
        record_run(layout.history, rows, choice)
    note(f"{layout.best} is {choice.winner.name}, with a CV score of {choice.winner.score:.3f}.", style="bold")
