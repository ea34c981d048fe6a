from collections.abc import Iterable
from importlib.util import find_spec

from dubclf.support.language import tr

RUN_AGAIN = "Run `dubclf train` or `dubclf repro`."


class UserError(Exception):
    """A fault that the user can mend. The command line prints the message and no traceback."""


class NewerFormatError(UserError):
    """What a later release wrote is never taken for damaged, and so never replaced."""


def listing(items: Iterable[object], limit: int = 8) -> str:
    """The first few items for a message, and how many more there are."""
    names = [shorten(str(item)) for item in items]
    more = tr(" and {:,} more", len(names) - limit) if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def shorten(text: str, limit: int = 80) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def count(number: int, singular: str, plural: str | None = None) -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UserError(
            f"This needs the `{extra}` extra ({', '.join(missing)}). In the checkout of dubclf, with the "
            "same Python, run:\n"
            f'  python -m pip install -e ".[{extra}]"'
        )
