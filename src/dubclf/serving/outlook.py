"""What a model's own confidence says of some texts that have no labels, beside what its cross-validation found."""

import math

from dubclf.portable.answering import Answering, Prediction
from dubclf.portable.text import Text
from dubclf.support.console import note, warn
from dubclf.support.language import tr

# The expected accuracy is far lower than the CV's if it is this much lower, and by this many standard errors more.
FAR_LOWER = 0.05
STANDARD_ERRORS = 2
LEAST_TEXTS = 20


class Outlook:
    """It takes the answers a chunk at a time, and keeps only their sums. Empty texts do not count."""

    def __init__(self, model: Answering) -> None:
        self.model = model
        self.texts = 0
        self.truncated = 0
        self._confidence = dict.fromkeys((column.name for column in model.schema.columns), 0.0)

    def add(self, texts: list[Text], answers: list[dict[str, Prediction]]) -> None:
        filled = [text for text in texts if any(text)]
        self.texts += len(filled)
        self.truncated += self.model.model.count_truncated(filled)
        for column in self.model.schema.columns:
            self._confidence[column.name] += sum(answer[column.name].confidence or 0 for answer in answers)

    def expected(self, column: str) -> float:
        """The share of right answers, if the confidences are as true of these texts as they were in the CV."""
        return self._confidence[column] / self.texts

    def in_cv(self, column: str) -> float:
        return self.model.saved.training["metrics"]["labels"][column]["accuracy"]

    def is_far_lower(self, column: str) -> bool:
        # Values between 0 and 1 with this mean cannot spread more widely.
        error = math.sqrt(self.in_cv(column) * (1 - self.in_cv(column)) / self.texts)
        gap = self.in_cv(column) - self.expected(column)
        return self.texts >= LEAST_TEXTS and gap > FAR_LOWER + STANDARD_ERRORS * error

    def tell(self) -> None:
        if not self.texts:
            return
        if self.truncated:
            note(tr("Texts that were cut at `max_len`, so that their ends were not read: {:,}.", self.truncated))
        for column in self._confidence:
            template = "{}: by the model's confidence, about {:.0%} of its answers are right. In CV {:.0%} were."
            note(tr(template, column, self.expected(column), self.in_cv(column)))
        if any(map(self.is_far_lower, self._confidence)):
            template = (
                "The model is much less sure of these texts than of its own, so they may be of another kind. To see "
                "and label the doubtful ones, give the file to `dubclf review --web --input`."
            )
            warn(tr(template))
