"""Where a project's files are, relative to its folder."""

from dataclasses import dataclass
from pathlib import Path

FOLDS_FILE = Path("data/folds.csv")
DEAL_FILE = Path("data/folds.json")
STATE_FOLDER = Path(".dubclf")


@dataclass(frozen=True)
class Layout:
    processed: Path = Path("data/processed")
    models: Path = Path("models")
    reports: Path = Path("reports")

    @property
    def account(self) -> Path:
        return self.reports / "data" / "account.json"

    @property
    def lines(self) -> Path:
        return self.reports / "data" / "lines.parquet"

    @property
    def best(self) -> Path:
        return self.models / "best"

    @property
    def ranking(self) -> Path:
        return self.reports / "ranking" / "ranking.json"

    @property
    def blend_oof(self) -> Path:
        return self.reports / "ranking" / "blend_oof.parquet"

    @property
    def history(self) -> Path:
        return self.reports / "history"

    @property
    def summary(self) -> Path:
        return self.reports / "summary.md"

    def model(self, name: str) -> Path:
        return self.models / name

    def oof(self, name: str) -> Path:
        return self.reports / "cv" / name / "oof.parquet"

    def cv_record(self, name: str) -> Path:
        return self.reports / "cv" / name / "cv.json"

    def model_record(self, name: str) -> Path:
        return self.reports / "fits" / f"{name}.json"


USUAL = Layout()
QUICK = Layout(Path("reports/quick/processed"), Path("models/quick"), Path("reports/quick"))
