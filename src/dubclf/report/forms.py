"""The document as Markdown that reads well unrendered too, and as one HTML file with its plots inside it."""

import html
import re
from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from dubclf.report.document import Block, Bullets, Figure, Folded, Heading, Line, Paragraph, Span, Table
from dubclf.support.console import printable
from dubclf.support.language import language

# Signs that mean something inside a line, underscores unless they are inside a word, and what makes a link.
SPECIAL = re.compile(r"[\\`*\[\]|$~]|(?<![^\W_])(?<!_)_+|_+(?![^\W_]|_)|:(?=//)|(?<=www)\.|@")
BLOCK_START = re.compile(r"^(\d*)((?<=\d)[.)](?= )|(?<!\d)(?:#|[+-](?!\d)))")


def to_markdown(blocks: list[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def escape(text: str) -> str:
    text = html.escape(re.sub(r"\s+", " ", printable(text)), quote=False)
    return SPECIAL.sub(lambda found: "".join("\\" + sign for sign in found[0]), text)


def _span(span: Span) -> str:
    if span.style == "code" and "`" not in span.text:
        return "`" + re.sub(r"\s+", " ", printable(span.text)) + "`"
    return f"**{escape(span.text)}**" if span.style == "strong" else escape(span.text)


def _line(line: Line) -> str:
    return BLOCK_START.sub(r"\1\\\2", "".join(map(_span, line)))


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {escape(block.text)}"
        case Paragraph():
            return _line(block.line)
        case Bullets():
            return "\n".join(
                f"{f'{at}.' if block.numbered else '-'} {_line(line)}" for at, line in enumerate(block.lines, 1)
            )
        case Table():
            rule = ["---" if column in block.worded else "---:" for column in range(len(block.header))]
            rows = [map(escape, block.header), rule, *(map(escape, row) for row in block.rows)]
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case Figure():
            return f"![{escape(block.caption)}]({block.path})"
        case Folded():
            title = html.escape(" ".join(block.title.split()))
            return f"<details><summary>{title}</summary>\n\n{to_markdown(block.blocks)}\n</details>"


def to_html(title: str, blocks: list[Block]) -> str:
    environment = Environment(
        loader=PackageLoader("dubclf.report", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.finalize = lambda value: printable(value) if type(value) is str else value
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda content: b64encode(content).decode("ascii")
    return environment.get_template("page.html.j2").render(language=language.get(), title=title, blocks=blocks)
