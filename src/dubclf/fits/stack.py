"""The stack as a fit: it has a key and a version, and its result is kept in the store like any other."""

from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter

from dubclf.analysis import stacking
from dubclf.analysis.aim import USUAL_AIM, Aim
from dubclf.analysis.oof import FitStack, OutOfFold, read_oof, write_oof
from dubclf.analysis.stacking import Stack, fit_blend, fit_stack
from dubclf.fits.run import Run
from dubclf.support.checksums import file_digest
from dubclf.support.files import digest

# A stack chooses its members among the models that it is offered. A blend takes them all.
Method = Literal["stack", "blend"]
FITS: dict[Method, FitStack] = {"stack": fit_stack, "blend": fit_blend}
STACK_JSON = TypeAdapter(Stack)


@dataclass(frozen=True)
class FittedStack:
    # Fitted to all rows.
    stack: Stack
    # Each fold's answers, from a stack that was fitted to the other folds.
    oof: OutOfFold


def fitted_stack(method: Method, names: list[str], run: Run, aim: Aim = USUAL_AIM) -> FittedStack:
    """The stack of these models' out-of-fold scores, from the store if it has been fitted before."""
    rows = run.rows
    store = run.fitter.store
    key = digest(
        method, stacking.VERSION, aim.model_dump(), [(name, file_digest(run.layout.oof(name))) for name in names]
    )
    if not store.has(key):
        members = {name: read_oof(run.layout.oof(name), rows).logits for name in names}
        stack = FITS[method](rows.schema, members, rows.targets, aim, rows.groups)
        oof = OutOfFold.of_stack(rows, members, FITS[method], aim)
        with store.new_entry(key) as folder:
            (folder / "stack.json").write_bytes(STACK_JSON.dump_json(stack))
            write_oof(folder / "oof.parquet", rows, oof)
    folder = store.root / key
    stack = STACK_JSON.validate_json((folder / "stack.json").read_bytes())
    return FittedStack(stack, read_oof(folder / "oof.parquet", rows))
