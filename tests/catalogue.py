"""The English texts that need a Russian one, found in the source. `python tests/catalogue.py` lists the missing."""

import ast
from pathlib import Path

from dubclf.support.language import russian
from dubclf.support.wording import WORDING

SOURCE = Path(__file__).parent.parent / "src/dubclf"
TRANSLATING = {"tr", "sentence", "translated", "Phrase", "say", "paragraph", "headers"}


def source_nodes():
    return (node for path in SOURCE.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes())))


def texts_in(node):
    return {found.value for found in ast.walk(node) if isinstance(found, ast.Constant) and isinstance(found.value, str)}


def wanted():
    """Each text's English: one string, or a singular and a plural."""
    found = set(WORDING.values())
    for node in source_nodes():
        called = getattr(node.func, "id", None) if isinstance(node, ast.Call) else None
        if called in TRANSLATING:
            template = node.args[0]
            choices = [template.body, template.orelse] if isinstance(template, ast.IfExp) else [template]
            if isinstance(template, ast.Subscript | ast.Attribute):
                continue  # a message's wording, or a phrase's
            assert getattr(template, "id", "template") == "template", "a template in a variable must be named so"
            found |= {text for choice in choices for text in texts_in(choice)}
        elif called == "plural":
            found.add((node.args[1].value, node.args[2].value))
        elif called == "count" and isinstance(
            noun := getattr(node.args[-1] if node.args else None, "value", None), str
        ):
            found.add(("{:,} " + noun, "{:,} " + noun + "s"))
        elif isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) == "template":
            found |= set(texts_in(node.value))
    # Some have only punctuation and places for values.
    return {text for text in found if any(map(str.isalpha, "".join(text).replace("{text}", "")))}


def translated():
    return {message.id if isinstance(message.id, str) else tuple(message.id) for message in russian() if message.id}


if __name__ == "__main__":
    print(*sorted(wanted() - translated(), key=str), sep="\n")
