"""The options of `dubclf review` that say which labels to check."""

from dataclasses import dataclass
from pathlib import Path

from dubclf.support.errors import UserError
from dubclf.support.language import tr


@dataclass(frozen=True)
class Focus:
    """At most one queue is named. With none, it is the suspects."""

    sample: int | None = None
    batch: int | None = None
    class_name: str | None = None
    pair: tuple[str, str] | None = None
    # Such as "3743-4116".
    lines: str | None = None
    unlabelled: bool = False
    recorded: bool = False
    # Narrows any queue to one label column.
    column: str | None = None
    # The most labels to list.
    count: int | None = None
    # Any file of texts, to list or to sample from, and its text columns if they are not the project's.
    source: Path | None = None
    text_columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        values = [self.source or self.sample, self.batch, self.class_name, self.pair, self.lines]
        if sum(value is not None for value in values) + self.unlabelled + self.recorded > 1:
            raise UserError(
                tr(
                    "Give only one of --sample, --batch, --class, --pair, --lines, --unlabelled, --recorded "
                    "and --input."
                )
            )
        if self.text_columns and not self.source:
            raise UserError(tr("--text names a column of the file that --input gives."))
