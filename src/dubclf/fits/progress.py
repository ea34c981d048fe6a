"""Showing a model's fits as they go: a bar in a terminal, a line an epoch in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TextColumn

from dubclf.classifiers.protocol import Step
from dubclf.fits.job import Job
from dubclf.support.console import console, duration, note

# The first step is slow, and a few more are needed to judge the pace.
STEPS_TO_JUDGE = 6


class FitProgress:
    def __init__(self, jobs: list[Job]) -> None:
        self.owes_forecast = False
        # Folds are followed by a final fit, which has all the rows.
        folds = jobs[0].plan.rows.manifest.folds
        self.fits_ahead = len(jobs) + (0 if jobs[0].fold is None else folds / (folds - 1))
        self.job, self.started, self.first_step_at = jobs[0], 0.0, 0.0
        columns = TextColumn("{task.description}", markup=False), BarColumn()
        self.bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self.task = self.bar.add_task("")

    @contextmanager
    def showing(self, job: Job) -> Iterator[None]:
        self.job, self.started = job, time.perf_counter()
        self.fits_ahead -= 1
        self.bar.reset(self.task, description=job.title)
        with self.bar:
            yield
        note(f"{job.title}: fitted in {duration(time.perf_counter() - self.started)}")

    def on_step(self, step: Step) -> None:
        now = time.perf_counter()
        if step.step == 1:
            self.first_step_at = now
        text = f"{self.job.title}, epoch {step.epoch}/{step.epochs}"
        if step.step >= max(2, min(STEPS_TO_JUDGE, step.steps)):
            pace = (now - self.first_step_at) / (step.step - 1)
            left = pace * (step.steps - step.step + self.fits_ahead * step.steps)
            bound = "up to" if self.job.plan.entry.stops_early else "about"
            text += f", {bound} {duration(left)} left"
            if self.owes_forecast and self.job.fold is not None:
                name = self.job.plan.source.name
                note(f"On this CPU {name} is likely to take {bound} {duration(left)}, with its final fit.")
                self.owes_forecast = False
        self.bar.update(self.task, description=text, completed=step.step, total=step.steps)
        if self.bar.disable and step.step % (step.steps // step.epochs) == 0:
            note(text)
