"""`UserError`, and helpers for the wording of its messages."""

import errno
import re
from collections.abc import Iterable

from dubclf.portable.errors import NewerFormatError as NewerFormatError
from dubclf.portable.errors import UserError as UserError
from dubclf.portable.errors import require_extra as require_extra
from dubclf.support import language
from dubclf.support.language import Phrase, tr

RUN_AGAIN = Phrase("Run `dubclf train` or `dubclf repro`.")
SHELL_SPECIAL = re.compile(r'["“”„$`\\%!\x00-\x1f]')


def listing(items: Iterable[object], limit: int = 8) -> str:
    """The first few items for a message, and how many more there are."""
    names = [shorten(str(item)) for item in items]
    more = tr(" and {:,} more", len(names) - limit) if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def as_argument(name: str) -> str:
    """A user's name for a printed command, in quotes. What cmd, PowerShell or bash would act on there becomes `?`."""
    return '"' + SHELL_SPECIAL.sub("?", name) + '"'


def shorten(text: str, limit: int = 80) -> str:
    """The text on one line, cut with an ellipsis to at most `limit` characters."""
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def count(number: int, singular: str, plural: str | None = None) -> str:
    """A number with its noun in the current language, such as `1 row` or `1,200 rows`."""
    return language.plural(number, "{:,} " + singular, "{:,} " + (plural or singular + "s"))


def explain_os_error(error: OSError) -> str:
    """What has gone wrong with a file, and what to do."""
    # torch and the tokenizers library report a failed write without its path.
    path = error.filename2 or error.filename
    if error.errno == errno.ENOSPC:
        return tr("The disk is full. Free some room and run again: earlier results and finished fits are kept.")
    if isinstance(error, PermissionError):
        return tr(
            "{} cannot be opened or replaced. Close Excel or any other program that has it open, and any "
            "terminal that sits in it, and run again. Finished fits and earlier results are kept.",
            path,
        )
    return f"{path}: {error.strerror}" if path else str(error)
