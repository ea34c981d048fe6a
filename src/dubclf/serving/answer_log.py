"""`serve --log`: each text with its answers, a line of JSON for each."""

import os
import threading
from datetime import datetime
from pathlib import Path
from typing import Any

from dubclf.support.console import json_line, warn
from dubclf.support.errors import UserError
from dubclf.support.language import tr
from dubclf.support.protected import check_output


class AnswerLog:
    """The file is open only while it is written, so it can be moved or deleted at any time, on Windows too."""

    def __init__(self, path: Path, model: Path) -> None:
        if path.suffix.lower() not in (".jsonl", ".ndjson", ".log", ".txt"):
            raise UserError(tr("The log is JSON Lines, so name it {}.", path.with_suffix(".jsonl")))
        check_output(path, model)
        self.path = path
        self._lock = threading.Lock()
        self._is_failing = False
        # So that a log that cannot be written is told of at the start.
        self.append([], {})

    def append(self, records: list[dict[str, Any]], model: dict[str, Any]) -> None:
        """It never raises. A failure is told once, until a write succeeds again."""
        shared = model | {"time": datetime.now().astimezone().isoformat(timespec="seconds")}
        content = "".join(json_line(record | shared) + "\n" for record in records).encode("utf-8")
        with self._lock:
            try:
                self._write(content)
            except OSError as error:
                if not self._is_failing:
                    warn(
                        tr(
                            "The log {} cannot be written ({}). Requests are answered without it.",
                            self.path,
                            error.strerror,
                        )
                    )
                self._is_failing = True
            else:
                self._is_failing = False

    def _write(self, content: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            # A full disk or a kill may have cut the last line short, and it must not take the next one with it.
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    content = b"\n" + content
            file.write(content)
