"""An export's classifier.py: the definitions that `answering.load` needs, copied from dubclf's own source."""

import ast
from importlib.metadata import version
from pathlib import Path

HEADING = '''"""Runs the model in this folder: `load(folder).predict(texts)`. It needs only requirements.txt.

This file is cut from dubclf's own source, which runs an export with the same code.
"""

'''


def requirements() -> str:
    """The two that run the model are pinned to the versions that the export was checked with."""
    pinned = [f"{name}=={version(name)}" for name in ("onnxruntime", "tokenizers")]
    return "\n".join([*pinned, "numpy>=2,<3", "pydantic>=2.9,<3", ""])


def classifier_source() -> str:
    imports: dict[str, None] = {}
    definitions: dict[str, tuple[str, str]] = {}

    def gather(module: str, name: str) -> None:
        """After whatever it refers to, so that it can be defined."""
        source = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
        lines, start = source.splitlines(keepends=True), 0
        for node in ast.parse(source).body:
            # With the comments above it.
            text, start = "".join(lines[start : node.end_lineno]).strip(), node.end_lineno or 0
            if name not in _defined(node):
                continue
            if isinstance(node, ast.ImportFrom) and node.level:
                gather(f"dubclf.portable.{node.module}", name)
            elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("dubclf"):
                gather(node.module or "", name)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                imports[f"from {node.module} import {name}" if isinstance(node, ast.ImportFrom) else text] = None
            elif name in definitions:
                assert definitions[name][0] == module, f"two modules define {name}"
            else:
                definitions[name] = module, ""
                for used in dict.fromkeys(found.id for found in ast.walk(node) if isinstance(found, ast.Name)):
                    gather(module, used)
                del definitions[name]
                definitions[name] = module, text

    gather("dubclf.portable.answering", "load")
    return (
        HEADING + "\n".join(sorted(imports)) + "\n\n\n" + "\n\n\n".join(text for _, text in definitions.values()) + "\n"
    )


def _defined(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name for alias in node.names]
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    return [found.id for found in ast.walk(node) if isinstance(found, ast.Name) and isinstance(found.ctx, ast.Store)]
