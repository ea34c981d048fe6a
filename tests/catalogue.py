"""The English texts that need a Russian one, found in the source. `python tests/catalogue.py` lists the missing."""

import ast
from pathlib import Path

from dubclf.support.language import STORED, russian

SOURCE = Path(__file__).parent.parent / "src/dubclf"
TRANSLATING = {"tr", "say", "paragraph", "headers"}


def texts_in(node):
    return {found.value for found in ast.walk(node) if isinstance(found, ast.Constant) and isinstance(found.value, str)}


def wanted():
    """Each text's context, and its English: one string, or a singular and a plural."""
    found = set()
    for node in (node for path in SOURCE.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))):
        called = getattr(node.func, "id", None) if isinstance(node, ast.Call) else None
        if called in TRANSLATING:
            template = node.args[0]
            choices = [template.body, template.orelse] if isinstance(template, ast.IfExp) else [template]
            assert getattr(template, "id", "template") == "template", "a template in a variable must be named so"
            found |= {(None, text) for choice in choices for text in texts_in(choice)}
        elif called == "plural":
            found.add((None, (node.args[1].value, node.args[2].value)))
        elif called == "stored":
            parts = getattr(node.args[0], "values", node.args)
            found.add((STORED, "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in parts)))
        elif isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) == "template":
            found |= {(None, text) for text in texts_in(node.value)}
    # Some have only punctuation and places for values.
    return {(context, text) for context, text in found if any(map(str.isalpha, "".join(text)))}


def translated():
    return {
        (message.context, message.id if isinstance(message.id, str) else tuple(message.id))
        for message in russian()
        if message.id
    }


if __name__ == "__main__":
    print(*sorted(wanted() - translated(), key=str), sep="\n")
