"""`dubclf init`: a project for the installed package, derived from the checkout's own files."""

import re
from pathlib import Path

from dubclf.classifiers.kinds import check_names, model_entries
from dubclf.dataset.guess import Columns, guess_columns
from dubclf.dataset.settings import DataSettings
from dubclf.pipeline.dvc_file import update_pipeline
from dubclf.pipeline.repro import start_git
from dubclf.reading.files import open_table
from dubclf.support.console import note, warn
from dubclf.support.errors import UserError, listing
from dubclf.support.files import write_bytes, write_text
from dubclf.support.language import tr
from dubclf.support.params import parse, parse_params

COPIED_FILES = (".dvc/config", ".dvcignore", ".gitattributes", ".gitignore")
DATA_SECTION = re.compile(r"^data:\n(?:  .*\n)+", re.MULTILINE)
LANGUAGE = re.compile(r"""^(report:\s[^#]*?language:\s*["']?)\w+""", re.MULTILINE)
RUN_LIST = re.compile(r"^run: \[.*?\]", re.MULTILINE)


def init(
    folder: Path,
    data: Path | None,
    text: list[str],
    labels: list[str],
    group: str | None,
    models: list[str],
    language: str = "en",
) -> None:
    """Make a project in `folder` for the labels file `data`, or for the sample. Columns not named are guessed.

    Everything is checked before anything is written.
    """
    taken = [name for name in ("params.yaml", "dvc.yaml") if (folder / name).exists()]
    if taken:
        raise UserError(
            tr("{} already has {}. Choose another folder, so that nothing is overwritten.", folder, listing(taken))
        )
    source = data or template("data/labels.csv")
    # A file that is already in the project stays where its collector writes it.
    is_in_project = data is not None and data.resolve().is_relative_to(folder.resolve())
    if is_in_project:
        data_path = source.resolve().relative_to(folder.resolve())
    else:
        data_path = Path(f"data/labels{data.suffix.lower() if data else '.csv'}")
        if (folder / data_path).exists():
            raise UserError(tr("{} is already there. Pass it as --data, or choose another folder.", folder / data_path))
    columns = _columns_of(source, text, labels, group)
    data_block = columns.data_block(data_path.as_posix())
    params_text = _params_text(data_block, models, language)

    if not is_in_project:
        write_bytes(folder / data_path, source.read_bytes())
    for name in COPIED_FILES:
        _create_or_append(folder / name, template(name).read_text(encoding="utf-8"))
    _create_or_append(folder / ".dvc/.gitignore", "/config.local\n/tmp\n/cache\n")
    write_text(folder / "params.yaml", params_text)
    update_pipeline(folder)
    start_git(folder)

    print(data_block, end="")
    if data is None:
        note(tr("The project has the model-written sample. Copy your own file over it when you have one."))
    elif not is_in_project:
        note(tr("{} was copied. Have the collector write to the copy, or point `data.path` at the original.", data))
    if columns.new_labels:
        note(
            tr(
                "The file has no column {}, so you are to label it. Put its classes under `descriptions` in {}, "
                "and run `dubclf review --web` in its folder.",
                listing(map(repr, columns.new_labels)),
                folder / "params.yaml",
            )
        )
    else:
        note(tr("Check the columns above in {}. Then run `dubclf train` in its folder.", folder / "params.yaml"))


def template(name: str) -> Path:
    """One of the checkout's files: packed in the wheel, or at hand in the checkout itself."""
    packed = Path(__file__).parent / "templates" / f"{Path(name).name}.in"
    return packed if packed.is_file() else Path(__file__).parents[3] / name


def _columns_of(source: Path, text: list[str], labels: list[str], group: str | None) -> Columns:
    # With no --group one is guessed, and `--group none` asks for none.
    no_group = group is not None and group.lower() in ("", "none", "null")
    if no_group:
        group = None
    named = [*text, *labels]
    if group:
        named.append(group)
    with open_table(source, named) as table:
        present = [name for name in named if name not in labels or table.has(name)]
    with open_table(source, present) as table:
        columns = guess_columns(table, text, labels, group, no_group)
    for warning in table.warnings:
        warn(str(warning))
    return columns


def _params_text(data_block: str, models: list[str], language: str) -> str:
    """The checkout's params.yaml with these choices. It is edited as text, so that it keeps its comments."""
    if language not in ("en", "ru"):
        raise UserError(tr("--language should be en or ru; found {!r}.", language))
    text = template("params.yaml").read_text(encoding="utf-8")
    # The checkout's own choice is not the new project's.
    text = LANGUAGE.sub(rf"\g<1>{language}", text, count=1)
    # A function, so that backslashes in the block are not taken for escapes.
    text = DATA_SECTION.sub(lambda _: data_block, text, count=1)
    params = parse_params(text)
    parse(DataSettings, params["data"], "data")
    if models:
        check_names(models, model_entries(params))
        text = RUN_LIST.sub(f"run: [{', '.join(dict.fromkeys(models))}]", text, count=1)
    return text


def _create_or_append(path: Path, text: str) -> None:
    """The user's own lists of patterns get ours added. Their DVC config is left alone."""
    if not path.exists():
        write_text(path, text)
    elif path.name != "config":
        write_bytes(path, path.read_bytes() + b"\n" + text.encode("utf-8"))
