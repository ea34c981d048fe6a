"""The errors that a user can mend."""

from importlib.util import find_spec
from pathlib import Path


class UserError(Exception):
    """A fault that the user can mend. The command line prints the message and no traceback."""


class NewerFormatError(UserError):
    """What a later release wrote is never taken for damaged, and so never replaced."""


def check_version(path: Path, found: int, known: int) -> None:
    """Refuse a file whose format is later than the latest that this release knows."""
    if found > known:
        raise NewerFormatError(f"{path} was written by a newer dubclf (format {found}). Upgrade dubclf.")


def require_extra(extra: str, *modules: str) -> None:
    """Refuse to go on without these modules, and name the extra that installs them."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise UserError(
            f"This needs the `{extra}` extra ({', '.join(missing)}). In the checkout of dubclf, with the "
            "same Python, run:\n"
            f'  python -m pip install -e ".[{extra}]"'
        )
