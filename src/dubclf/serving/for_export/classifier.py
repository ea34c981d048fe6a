"""Runs the model in this folder: `load(folder).predict(texts)`. It needs only requirements.txt.

The code is in `dubclf_portable` beside this file, which is a copy of the package with which dubclf runs an export.
"""

import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path


def _import_package(folder: Path) -> str:
    """Import the package in `folder`, whether or not it is on sys.path, and return the name that it was given.

    The name holds a digest of its code, so that exports of different releases each run their own in one process.
    """
    source = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    name = f"{folder.name}_{hashlib.sha256(source).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
        if not source or spec is None or spec.loader is None:
            raise ImportError(f"classifier.py needs the folder {folder}. Copy the export whole.")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return name


_package = _import_package(Path(__file__).resolve().with_name("dubclf_portable"))
load = importlib.import_module(f"{_package}.answering").load
Prediction = importlib.import_module(f"{_package}.answering").Prediction
UserError = importlib.import_module(f"{_package}.errors").UserError
