"""Where a project's files are, relative to its folder."""

from pathlib import Path

# Unless `data.path` names another.
LABELS_FILE = Path("data/labels.csv")
FOLDS_FILE = Path("data/folds.csv")
DEAL_FILE = Path("data/folds.json")
INVENTORY_FILE = Path("data/inventory.json")
CHECKED = Path("data/checked")
REVIEW_SHEET = Path("out/review.xlsx")
STATE_FOLDER = Path(".dubclf")


class Layout:
    """The places that a run writes to. DVC keeps the first three, and `state` is no stage's output."""

    def __init__(self, processed: Path, models: Path, reports: Path, state: Path = STATE_FOLDER) -> None:
        self.processed = processed
        self.models = models
        self.reports = reports
        self.ledger = state / "ledger"
        self.kept = state / "models"
        self.account = reports / "data/account.json"
        self.lines = reports / "data/lines.parquet"
        self.test = reports / "data/test.json"
        self.best = models / "best"
        self.ranking = reports / "ranking/ranking.json"
        self.blend_oof = reports / "ranking/blend_oof.parquet"
        self.history = reports / "history"
        self.summary = reports / "summary.md"
        self.final_best = reports / "final_best.json"

    def model(self, name: str) -> Path:
        return self.models / name

    def oof(self, name: str) -> Path:
        return self.reports / "cv" / name / "oof.parquet"

    def cv_record(self, name: str) -> Path:
        return self.reports / "cv" / name / "cv.json"

    def model_record(self, name: str, shelved: bool = False) -> Path:
        return self.reports / ("shelved" if shelved else "fits") / f"{name}.json"


DEFAULT_LAYOUT = Layout(Path("data/processed"), Path("models"), Path("reports"))
QUICK_LAYOUT = Layout(
    Path("reports/quick/processed"), Path("models/quick"), Path("reports/quick"), STATE_FOLDER / "quick"
)
