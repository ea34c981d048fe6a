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


class FitProgress:
    def __init__(self, jobs: list[Job]) -> None:
        # Whether to say once how long the whole model will take.
        self.owes_forecast = False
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
            if self.owes_forecast and self.job.fold is not None:
                note(
                    tr("On this CPU {} is likely to take {}, with its final fit.", self.job.plan.source.name, time_left)
                )
                self.owes_forecast = False
        self.bar.update(self.task, description=text, completed=step.step, total=step.steps)
        ends_an_epoch = step.step % (step.steps // step.epochs) == 0
        if self.bar.disable and ends_an_epoch:
            note(text)
