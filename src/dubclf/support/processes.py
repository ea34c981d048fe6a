"""Starting this same dubclf in another process."""

import os
import sys


def child_environment(**variables: str) -> dict[str, str]:
    """With it, a child imports what this process does, even from a checkout that is not installed."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
