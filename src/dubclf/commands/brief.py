"""`dubclf brief`: the classes and their hard cases as Markdown, to paste into the collector's prompt."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dubclf.checking.examples import ColumnExamples, HardPair, column_examples
from dubclf.dataset.settings import data_settings
from dubclf.pipeline.stages import checked_params
from dubclf.report.document import Block, Bullets, Heading, Line, Span, paragraph, say
from dubclf.report.forms import to_markdown
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError, shorten
from dubclf.support.files import write_text
from dubclf.support.language import speaking, tr
from dubclf.support.params import report_language
from dubclf.support.protected import check_output

MOST_CHARACTERS = 8000


class Size(NamedTuple):
    """How much a brief shows."""

    examples: int
    text_length: int
    # For each label column.
    pairs: int
    pair_examples: int
    classes: int | None = None


# The first that fits is taken.
SIZES = [
    Size(examples=4, text_length=200, pairs=8, pair_examples=3),
    Size(examples=3, text_length=140, pairs=6, pair_examples=2),
    Size(examples=2, text_length=100, pairs=5, pair_examples=2),
    Size(examples=1, text_length=100, pairs=5, pair_examples=2),
    Size(examples=1, text_length=70, pairs=4, pair_examples=1),
    Size(examples=1, text_length=45, pairs=3, pair_examples=1),
    Size(examples=0, text_length=70, pairs=3, pair_examples=1),
    *(Size(examples=0, text_length=70, pairs=0, pair_examples=0, classes=2**power) for power in range(10, 0, -1)),
]


def brief(output: Path | None) -> None:
    """Print it, or write it to a file, in the language of the report."""
    params = checked_params()
    with speaking(report_language(params)):
        if output and output.suffix.lower() not in (".md", ".txt"):
            raise UserError(tr("Name the output .md or .txt."))
        check_output(output)
        settings = data_settings(params)
        columns = column_examples(settings)
        # The user's own descriptions are never cut, and cost the examples no room.
        room = MOST_CHARACTERS + sum(len(words) for column in columns for words in column.descriptions.values())
        for size in SIZES:
            markdown = to_markdown(list(_blocks(columns, size)))
            if len(markdown) <= room:
                break
        if output:
            write_text(output, markdown)
            note(tr("The brief is in {}. Paste it into the collector's prompt.", output))
        else:
            print(markdown, end="")
        if not settings.group:
            # Not in the brief itself: a collector that adds a column of its own accord breaks its file.
            note(
                tr(
                    "If the collector writes several texts from one source, give its file a column that names the "
                    "source, and set `data.group` to it. Otherwise their paraphrases may raise the score."
                )
            )
        if not size.examples:
            warn(tr("There are too many classes for {:,} characters, so they have no examples.", MOST_CHARACTERS))


def _blocks(columns: list[ColumnExamples], size: Size) -> Iterator[Block]:
    yield Heading(tr("How to label"), level=1)
    for column in columns:
        yield Heading(column.name)
        if column.separator:
            yield paragraph(
                "Give every class that applies, joined by `{}`, and spelt exactly as here.", column.separator
            )
        else:
            yield paragraph("Give one class, spelt exactly as here.")
        if "[]" in column.typical:
            yield paragraph("`[]` means that no class applies.")
        classes = list(column.typical.items())
        lines = [
            _class_line(name, column.descriptions.get(name, ""), texts, size) for name, texts in classes[: size.classes]
        ]
        if len(lines) < len(classes):
            lines.append(say("Rarer classes that are not listed: {:,}.", len(classes) - len(lines)))
        yield Bullets(lines)
        pairs = column.hard_pairs[: size.pairs]
        if pairs:
            yield Heading(tr("Do not confuse"), level=3)
            yield Bullets([_pair_line(pair, size) for pair in pairs])


def _class_line(name: str, description: str, texts: list[str], size: Size) -> Line:
    shown = texts[: size.examples]
    words = " ".join(filter(None, [" ".join(description.split()), _quoted(shown, size)]))
    return [Span(name, "code"), Span(f": {words}" if words else "")]


def _pair_line(pair: HardPair, size: Size) -> Line:
    return say("`{}`, not `{}`: {}", pair.right, pair.wrong, _quoted(pair.texts[: size.pair_examples], size))


def _quoted(texts: list[str], size: Size) -> str:
    return "; ".join(f"«{shorten(text, size.text_length)}»" for text in texts)
