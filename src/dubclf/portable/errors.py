"""The errors that a user can mend."""

from importlib.util import find_spec
from pathlib import Path


class UserError(Exception):
    """A fault that the user can mend. The command line prints the message and no traceback."""


class Sentence(str):
    """English that keeps its template. This package has no catalogue, so a command that shows it translates it."""

    template: str
    values: tuple[object, ...]


def sentence(template: str, *values: object) -> Sentence:
    filled = Sentence(template.format(*values))
    filled.template = template
    filled.values = values
    return filled


class NewerFormatError(UserError):
    """What a later release wrote is never taken for damaged, and so never replaced."""


def check_version(path: Path, found: int, known: int) -> None:
    """Refuse a file whose format is later than the latest that this release knows."""
    if found > known:
        raise NewerFormatError(sentence("{} was written by a newer dubclf (format {}). Upgrade dubclf.", path, found))


def require_extra(extra: str, *modules: str) -> None:
    """Refuse to go on without these modules, and name the extra that installs them."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        template = "This needs the `{}` extra ({}). In the checkout of dubclf, with the same Python, run:\n  {}"
        raise UserError(sentence(template, extra, ", ".join(missing), f'python -m pip install -e ".[{extra}]"'))
