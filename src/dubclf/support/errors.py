"""`UserError`, and helpers for the wording of its messages."""

import errno
import re
from collections.abc import Iterable

from dubclf.portable.errors import NewerFormatError as NewerFormatError
from dubclf.portable.errors import UserError as UserError
from dubclf.portable.errors import require_extra as require_extra
from dubclf.support import language
from dubclf.support.language import Phrase, localised, tr

RUN_AGAIN = Phrase("Run `dubclf train` or `dubclf repro`.")
LACK_OF_MEMORY = Phrase("The computer ran out of memory. Close other programs and run again: finished fits are kept.")
TORCH_LACKS_MEMORY = re.compile("DefaultCPUAllocator|bad_alloc|bad allocation")
PAGING_FILE_TOO_SMALL = 1455
SHELL_SPECIAL = re.compile(r'["“”„$`\\%!|\x00-\x1f]')


def listing(items: Iterable[object], limit: int = 8) -> str:
    """The first few items for a message, and how many more there are."""
    names = [shorten(str(item)) for item in items]
    more = tr(" and {:,} more", len(names) - limit) if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def class_listing(names: Iterable[object], limit: int = 8) -> str:
    """As `listing`, in quotes, since a class's name may be several words and have a comma."""
    return listing((f"«{shorten(str(name), 78)}»" for name in names), limit)


def as_argument(name: str) -> str:
    """A user's name for a printed command, in quotes. What a shell or a Markdown table would act on becomes `?`."""
    return '"' + SHELL_SPECIAL.sub("?", name) + '"'


def shorten(text: str, limit: int = 80) -> str:
    """The text on one line, cut with an ellipsis to at most `limit` characters."""
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def count(number: int, singular: str, plural: str | None = None) -> str:
    """A number with its noun in the current language, such as `1 row` or `1,200 rows`."""
    return language.plural(number, "{:,} " + singular, "{:,} " + (plural or singular + "s"))


def is_lack_of_memory(error: BaseException | None) -> bool:
    """Whether the computer's own memory ran out, in this error or in one that led to it."""
    if error is None:
        return False
    is_from_torch = isinstance(error, RuntimeError) and bool(TORCH_LACKS_MEMORY.search(str(error)))
    is_from_system = isinstance(error, OSError) and (
        error.errno == errno.ENOMEM or getattr(error, "winerror", None) == PAGING_FILE_TOO_SMALL
    )
    return isinstance(error, MemoryError) or is_from_torch or is_from_system or is_lack_of_memory(error.__cause__)


def explain(error: Exception) -> str | None:
    """The message for an error that the user can mend. None for any other, which is a fault of dubclf's."""
    if is_lack_of_memory(error):
        return str(LACK_OF_MEMORY)
    if isinstance(error, OSError):
        return explain_os_error(error)
    return localised(error.args[0]) if isinstance(error, UserError) else None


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
