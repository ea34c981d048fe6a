"""Showing a model's fits as they go: a bar in a terminal, a line an epoch in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TextColumn

from dubclf.classifiers.protocol import Step
from dubclf.fits.job import Job
from dubclf.support.console import console, duration, note
from dubclf.support.language import tr

# The first step is slow, and a few more are needed to judge the pace.
STEPS_TO_JUDGE = 6
LONG_SECONDS = 600


class FitProgress:
    def __init__(self, jobs: list[Job]) -> None:
        self.is_on_cpu = False
        self.has_forecast = False
        # Counted in fits of the present one's size. Folds are followed by a final fit, which has all the rows.
        self.fits_ahead = float(len(jobs))
        if jobs[0].fold is not None:
            folds = jobs[0].plan.rows.manifest.folds
            self.fits_ahead += folds / (folds - 1)
        self.job = jobs[0]
        self.first_step_at = 0.0
        description = TextColumn("{task.description}", markup=False)
        self.bar = Progress(description, BarColumn(), console=console, transient=True, disable=not console.is_terminal)
        self.task = self.bar.add_task("")

    @contextmanager
    def showing(self, job: Job) -> Iterator[None]:
        """Show this job's bar while it is fitted, and then how long it took."""
        started = time.perf_counter()
        self.job = job
        self.fits_ahead -= 1
        self.bar.reset(self.task, description=job.title)
        with self.bar:
            yield
        note(tr("{}: fitted in {}", job.title, duration(time.perf_counter() - started)))

    def on_step(self, step: Step) -> None:
        now = time.perf_counter()
        if step.step == 1:
            self.first_step_at = now
        text = tr("{}, epoch {}/{}", self.job.title, step.epoch, step.epochs)
        if step.step >= max(2, min(STEPS_TO_JUDGE, step.steps)):
            seconds_a_step = (now - self.first_step_at) / (step.step - 1)
            steps_left = step.steps - step.step + self.fits_ahead * step.steps
            template = "up to {}" if self.job.plan.entry.stops_early else "about {}"
            time_left = tr(template, duration(seconds_a_step * steps_left))
            text += tr(", {} left", time_left)
            self._forecast(seconds_a_step * steps_left, time_left)
        self.bar.update(self.task, description=text, completed=step.step, total=step.steps)
        ends_an_epoch = step.step % (step.steps // step.epochs) == 0
        if self.bar.disable and ends_an_epoch:
            note(text)

    def _forecast(self, seconds: float, in_words: str) -> None:
        """Once: of any long wait, and of a CPU's folds however long they take."""
        is_a_fold = self.job.fold is not None
        if self.has_forecast or not (seconds > LONG_SECONDS or (self.is_on_cpu and is_a_fold)):
            return
        template = (
            "{} is likely to take {}, with its final fit." if is_a_fold else "The final fit of {} is likely to take {}."
        )
        note(tr(template, self.job.plan.source.name, in_words), style="bold")
        self.has_forecast = True
