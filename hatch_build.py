"""An editable install that works in a folder of any name.

Python 3.11 reads a .pth file in the Windows code page, and hatchling would write the checkout's path there in UTF-8.
This one spells the path in ASCII escapes.
"""

import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class EditablePath(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            self.scratch = tempfile.TemporaryDirectory()
            file = Path(self.scratch.name, "dubclf.pth")
            file.write_text(f"import sys; sys.path.append({str(Path(self.root, 'src'))!a})\n", encoding="ascii")
            build_data["force_include_editable"] = {str(file): file.name}
