"""Where a project's files are, relative to its folder."""

from pathlib import Path

FOLDS_FILE = Path("data/folds.csv")
DEAL_FILE = Path("data/folds.json")
CHECKED = Path("data/checked")
STATE_FOLDER = Path(".dubclf")


class Layout:
    def __init__(self, processed: Path, models: Path, reports: Path) -> None:
        self.processed, self.models, self.reports = processed, models, reports
        self.account = reports / "data/account.json"
        self.lines = reports / "data/lines.parquet"
        self.test = reports / "data/test.json"
        self.best = models / "best"
        self.ranking = reports / "ranking/ranking.json"
        self.blend_oof = reports / "ranking/blend_oof.parquet"
        self.history = reports / "history"
        self.summary = reports / "summary.md"

    def model(self, name: str) -> Path:
        return self.models / name

    def oof(self, name: str) -> Path:
        return self.reports / "cv" / name / "oof.parquet"

    def cv_record(self, name: str) -> Path:
        return self.reports / "cv" / name / "cv.json"

    def model_record(self, name: str, shelved: bool = False) -> Path:
        return self.reports / ("shelved" if shelved else "fits") / f"{name}.json"


DEFAULT_LAYOUT = Layout(Path("data/processed"), Path("models"), Path("reports"))
QUICK_LAYOUT = Layout(Path("reports/quick/processed"), Path("models/quick"), Path("reports/quick"))
