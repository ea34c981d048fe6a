"""The model behind the server: batched across requests, and replaced when its folder is."""

import queue
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import copy_context
from pathlib import Path
from typing import NamedTuple

from dubclf.classifiers.loading import fingerprint
from dubclf.portable.answering import Input, Prediction
from dubclf.release.choice import title_of
from dubclf.serving.classifier import Classifier
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError
from dubclf.support.language import tr

WATCH_SECONDS = 1.0
BATCH_TEXTS = 256


class LiveAnswers(NamedTuple):
    # The one that answered, which may have been replaced since.
    classifier: Classifier
    # For each text, by label column.
    predictions: list[dict[str, Prediction]]


class _Request(NamedTuple):
    texts: list[Input]
    answer: Future[LiveAnswers]


class LiveModel:
    """One thread answers the requests in turn, and another loads the model anew when its folder changes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.last_fingerprint = fingerprint(folder)
        self.classifier = Classifier(folder)
        # None tells the answering thread to end.
        self.waiting: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self.stopping = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the two threads going for the length of the block."""
        # A thread would not inherit the language.
        for work in (self._answer_requests, self._watch):
            threading.Thread(target=copy_context().run, args=[work], daemon=True).start()
        try:
            yield
        finally:
            self.stopping.set()
            self.waiting.put(None)

    def submit(self, texts: list[Input]) -> Future[LiveAnswers]:
        """The future answer to these texts, which join the queue."""
        request = _Request(texts, Future())
        self.waiting.put(request)
        return request.answer

    def _answer_requests(self) -> None:
        while request := self.waiting.get():
            batch = self._fill_batch(request)
            not_cancelled = [request for request in batch if request.answer.set_running_or_notify_cancel()]
            self._answer(not_cancelled)

    def _fill_batch(self, first: _Request) -> list[_Request]:
        """This request and those that came while the last batch ran. None waits for company."""
        batch = [first]
        text_count = len(first.texts)
        with suppress(queue.Empty):
            while text_count < BATCH_TEXTS:
                request = self.waiting.get_nowait()
                if request is None:
                    break
                batch.append(request)
                text_count += len(request.texts)
        return batch

    def _answer(self, batch: list[_Request]) -> None:
        classifier = self.classifier
        try:
            answers = iter(classifier.answers([text for request in batch for text in request.texts]))
        except Exception as error:  # whatever it is, its request must hear of it and the others must not
            if len(batch) == 1:
                batch[0].answer.set_exception(error)
            else:
                for request in batch:
                    self._answer([request])
            return
        for request in batch:
            request.answer.set_result(LiveAnswers(classifier, [next(answers) for _ in request.texts]))

    def _watch(self) -> None:
        while not self.stopping.wait(WATCH_SECONDS):
            current = fingerprint(self.folder)
            if not current or current == self.last_fingerprint:
                continue
            try:
                self.classifier = Classifier(self.folder)
                training = self.classifier.saved.training
                note(
                    tr(
                        "Now serving {}, with a CV score of {:.3f}.",
                        title_of(training["name"]),
                        training["metrics"]["cv_score"],
                    )
                )
            except (UserError, OSError) as error:
                warn(tr("The old model stays in service. {}", error))
            self.last_fingerprint = current
