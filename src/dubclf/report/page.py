"""The document as one HTML file, with its plots inside it."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from dubclf.report.document import Block


def to_html(title: str, blocks: list[Block]) -> str:
    environment = Environment(
        loader=PackageLoader("dubclf.report", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda content: b64encode(content).decode("ascii")
    return environment.get_template("page.html.j2").render(title=title, blocks=blocks)
