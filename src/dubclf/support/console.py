"""Messages and progress go to standard error, so that standard output holds results alone."""

import re

from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text without the characters that a terminal would obey."""
    return CONTROL_CHARACTERS.sub(" ", text)


def note(message: str, style: str | None = None) -> None:
    console.print(printable(message), style=style)


def warn(message: str) -> None:
    note(f"Warning: {message}", style="yellow")


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
