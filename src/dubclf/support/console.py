"""Messages and progress go to standard error, so that standard output holds results alone."""

import json
import re

from rich.console import Console

from dubclf.support.language import tr

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# JSON allows these raw, but terminals obey some and many readers end a line at others.
UNSAFE_IN_JSON = re.compile(r"[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


def printable(text: str) -> str:
    """Users' text without the characters that a terminal would obey, or that XML forbids."""
    return CONTROL_CHARACTERS.sub(" ", text)


def json_line(value: object) -> str:
    """The value as one line of JSON that is safe to print. Letters stay as they are."""
    return UNSAFE_IN_JSON.sub(lambda sign: f"\\u{ord(sign[0]):04x}", json.dumps(value, ensure_ascii=False))


def note(message: str, style: str | None = None) -> None:
    console.print(printable(message), style=style)


def warn(message: str) -> None:
    note(tr("Warning: {}", message), style="yellow")


def duration(seconds: float) -> str:
    """Such as "4.2 s", "75 s", "12 min" or "1.5 h", in the current language."""
    if seconds < 9.95:
        return tr("{} s", f"{seconds:.1f}")
    if seconds < 90:
        return tr("{} s", round(seconds))
    if seconds < 90 * 60:
        return tr("{:.0f} min", seconds / 60)
    return tr("{:.1f} h", seconds / 3600)
