"""The document as Markdown that reads well unrendered too, and as one HTML file with its plots inside it."""

import html
import re
from base64 import b64encode
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from dubclf.report.document import Alert, Block, Bullets, Figure, Folded, Heading, Line, Paragraph, Span, TableBlock
from dubclf.support.console import printable
from dubclf.support.language import language

# What Markdown would read as markup anywhere in a line.
INLINE_MARKUP = re.compile(
    r"""
      [\\`*\[\]|$~]
    | (?<![^\W_])(?<!_)_+     # underscores that do not follow a letter or a digit,
    | _+(?![^\W_]|_)          # or that do not come before one: inside a word they are plain
    | :(?=//) | (?<=www)\. | @  # what makes a link of an address
    """,
    re.VERBOSE,
)
# What would make a list or a heading of a line that begins with it. The second group is the sign to escape.
BLOCK_MARKUP = re.compile(
    r"""
    ^(\d*)
    ( (?<=\d)[.)](?=[ ])        # `1. ` or `1) `
    | (?<!\d)(?:\#|[+-](?!\d))  # a heading's sign or a bullet, but not the sign of a number
    )
    """,
    re.VERBOSE,
)


def to_markdown(blocks: list[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def escape(text: str) -> str:
    """Markdown that shows the text as it is, on one line."""
    without_html = html.escape(_one_line(text), quote=False)
    return INLINE_MARKUP.sub(lambda markup: "".join("\\" + sign for sign in markup[0]), without_html)


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", printable(text))


def _span(span: Span) -> str:
    if span.style == "strong":
        return f"**{escape(span.text)}**"
    # A backtick would end the code early, so such a span is shown as plain text.
    if span.style == "code" and "`" not in span.text:
        return f"`{_one_line(span.text)}`"
    return escape(span.text)


def _line(line: Line) -> str:
    return BLOCK_MARKUP.sub(r"\1\\\2", "".join(map(_span, line)))


def _bullets(bullets: Bullets) -> str:
    items = []
    for number, line in enumerate(bullets.lines, start=1):
        marker = f"{number}." if bullets.numbered else "-"
        items.append(f"{marker} {_line(line)}")
    return "\n".join(items)


def _cell(cell: str | Span) -> str:
    return escape(cell) if isinstance(cell, str) else _span(cell).replace("|", "\\|")


def _table(table: TableBlock) -> str:
    header = [escape(cell) for cell in table.header]
    alignments = ["---" if column in table.worded else "---:" for column in range(len(header))]
    body = [[_cell(cell) for cell in row] for row in table.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, alignments, *body])


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {escape(block.text)}"
        case Paragraph():
            return _line(block.line)
        case Alert():
            return "> " + _line(block.line)
        case Bullets():
            return _bullets(block)
        case TableBlock():
            return _table(block)
        case Figure():
            return f"![{escape(block.caption)}]({block.path})"
        case Folded():
            title = html.escape(" ".join(block.title.split()))
            return f"<details><summary>{title}</summary>\n\n{to_markdown(block.blocks)}\n</details>"


def to_html(title: str, blocks: list[Block]) -> str:
    """A whole page, which needs no other file."""
    return _page_template().render(language=language.get(), title=title, blocks=blocks)


@cache
def _page_template() -> Template:
    environment = Environment(
        loader=PackageLoader("dubclf.report", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    # Not `isinstance`: what a macro has rendered is a subclass of str, and would be escaped again as a plain one.
    environment.finalize = lambda value: printable(value) if type(value) is str else value
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda content: b64encode(content).decode("ascii")
    return environment.get_template("page.html.j2")
