"""One run of the pipeline: its settings, where it writes, and the models that it trains."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dubclf.analysis.aim import Aim
from dubclf.classifiers.checkpoints import UnavailableError
from dubclf.classifiers.kinds import model_entries, run_list
from dubclf.classifiers.protocol import Kind
from dubclf.dataset.origins import Origins
from dubclf.dataset.rows import Rows, read_rows
from dubclf.dataset.settings import cv_settings
from dubclf.fits.fitter import Fitter
from dubclf.fits.job import Plan
from dubclf.fits.records import Provenance, Quick
from dubclf.fits.settings import RuntimeSettings, best_settings, runtime_settings
from dubclf.support.errors import UserError
from dubclf.support.language import tr
from dubclf.support.layout import DEFAULT_LAYOUT, Layout
from dubclf.support.params import Params


@dataclass(frozen=True)
class Run:
    """What a stage is asked to do. It does not change once it is made."""

    params: Params
    # The flags that make it a quick run, if it is one.
    quick: Quick | None = None
    layout: Layout = DEFAULT_LAYOUT
    # The models to train, if not all of the `run` list.
    named: Sequence[str] = ()
    # Models that earlier runs trained by name, and that this one compares with the rest.
    carried_over: Sequence[str] = ()
    # Rows that are not written anywhere, in place of the layout's.
    given_rows: Rows | None = None

    @cached_property
    def entries(self) -> dict[str, Kind]:
        return model_entries(self.params)

    @cached_property
    def listed(self) -> list[str]:
        """The `run` list of params.yaml."""
        return run_list(self.params)

    @property
    def trained(self) -> list[str]:
        return list(self.named) or self.listed

    @property
    def compared(self) -> list[str]:
        return list(dict.fromkeys([*self.listed, *self.named, *self.carried_over]))

    @cached_property
    def runtime(self) -> RuntimeSettings:
        return runtime_settings(self.params)

    @cached_property
    def aim(self) -> Aim:
        return best_settings(self.params).whole_aim

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self.runtime)

    @cached_property
    def rows(self) -> Rows:
        """The prepared rows. They are read when first asked for, which is after `prepare_data` has written them."""
        return read_rows(self.layout.processed) if self.given_rows is None else self.given_rows

    @cached_property
    def origins(self) -> Origins:
        return Origins.read(self.layout.lines, self.rows)

    def provenance(self, name: str, checkpoint_identity: str | None) -> Provenance:
        """What this entry would be made from now."""
        entry = self.entries[name]
        rows = self.rows
        settings = entry.model_dump()
        if entry.for_rows(len(rows)).stops_early:
            settings["stop_fraction"] = cv_settings(self.params).stop_fraction
        return Provenance(
            name=name,
            dataset=rows.manifest.dataset,
            rows_digest=rows.manifest.digest,
            row_count=len(rows),
            settings=settings,
            checkpoint_identity=checkpoint_identity,
            kind_version=entry.VERSION,
            quick=self.quick,
            in_run=name in self.listed,
        )

    def plan(self, name: str) -> Plan:
        """What all fits of this model share. Its checkpoint is downloaded if need be."""
        entry = self.entries[name].for_rows(len(self.rows))
        if entry.SLOW:
            self.check_checkpoints(name)
        checkpoint = entry.find_checkpoint()
        return Plan(self.provenance(name, checkpoint.identity if checkpoint else None), self.rows, entry, checkpoint)

    def check_checkpoints(self, *others: str) -> None:
        """All of them at once: the last one's absence should not come to light after the first has trained."""
        faults = {}
        for name in dict.fromkeys([*self.trained, *others]):
            try:
                self.entries[name].find_checkpoint()
            except UnavailableError as error:
                faults[name] = f"  {name}: {error}\n"
        if faults:
            listed = "".join(faults.values()) + ways_out(list(faults))
            raise UserError(tr("No encoder was trained, because a checkpoint cannot be had:\n{}", listed))


def ways_out(names: list[str]) -> str:
    others = "[tfidf]" if "mini" in names else "[tfidf, mini]"
    return tr(
        "There are three ways out:\n"
        "  1. Put the model's files in a local folder, and name it in params.yaml as "
        "`models.{}.checkpoint`.\n"
        "  2. Set the environment variable HF_ENDPOINT to a mirror of the model hub that you can "
        "reach.\n"
        "  3. Train other models. Paste this over the `run:` line of params.yaml:\n"
        "\n"
        "run: {}",
        names[0],
        others,
    )
