"""`dubclf init`: a project for the installed package, derived from the checkout's own files."""

import re
from pathlib import Path

from dubclf.classifiers.kinds import check_names, model_entries
from dubclf.dataset.guess import guess_columns
from dubclf.dataset.settings import DataSettings
from dubclf.pipeline.dvc_file import update_pipeline
from dubclf.pipeline.repro import start_git
from dubclf.reading.files import open_table
from dubclf.support.console import note
from dubclf.support.errors import UserError, listing
from dubclf.support.files import write_bytes, write_text
from dubclf.support.params import parse, parse_params

COPIED_FILES = (".dvc/config", ".dvcignore", ".gitattributes", ".gitignore")


def init(
    folder: Path,
    data: Path | None,
    text: list[str],
    labels: list[str],
    group: str | None,
    models: list[str],
    language: str = "en",
) -> None:
    if taken := [name for name in ("params.yaml", "dvc.yaml") if (folder / name).exists()]:
        raise UserError(
            f"{folder} already has {listing(taken)}. Choose another folder, so that nothing is overwritten."
        )
    source = data or template("data/labels.csv")
    # A file that is already in the project stays where its collector writes it.
    inside = data is not None and data.resolve().is_relative_to(folder.resolve())
    data_path = Path(f"data/labels{data.suffix.lower() if data else '.csv'}")
    if inside:
        data_path = source.resolve().relative_to(folder.resolve())
    elif (folder / data_path).exists():
        raise UserError(f"{folder / data_path} is already there. Pass it as --data, or choose another folder.")
    no_group = group is not None and group.lower() in ("", "none", "null")
    with open_table(source, [*text, *labels, *([group] if group and not no_group else [])]) as table:
        columns = guess_columns(table, text, labels, None if no_group else group, no_group)
    block = columns.data_block(data_path.as_posix())
    if language not in ("en", "ru"):
        raise UserError(f"--language should be en or ru; found {language!r}.")
    params = _params(block, models).replace("{language: en}  # or ru", f"{{language: {language}}}  # en or ru")

    if not inside:
        write_bytes(folder / data_path, source.read_bytes())
    for name in COPIED_FILES:
        _add_lines(folder / name, template(name).read_text(encoding="utf-8"))
    _add_lines(folder / ".dvc/.gitignore", "/config.local\n/tmp\n/cache\n")
    write_text(folder / "params.yaml", params)
    update_pipeline(folder)
    start_git(folder)

    print(block, end="")
    if data is None:
        note("The project has the model-written sample. Copy your own file over it when you have one.")
    elif not inside:
        note(f"{data} was copied. Have the collector write to the copy, or point `data.path` at the original.")


def template(name: str) -> Path:
    """One of the checkout's files: packed in the wheel, or at hand in the checkout itself."""
    packed = Path(__file__).parent / "templates" / f"{Path(name).name}.in"
    return packed if packed.is_file() else Path(__file__).parents[3] / name


def _params(data_block: str, models: list[str]) -> str:
    text = template("params.yaml").read_text(encoding="utf-8")
    text = re.sub(r"^data:\n(?:  .*\n)+", lambda _: data_block, text, count=1, flags=re.MULTILINE)
    params = parse_params(text)
    parse(DataSettings, params["data"], "data")
    if models:
        check_names(models, model_entries(params))
        text = re.sub(r"^run: \[.*?\]", f"run: [{', '.join(dict.fromkeys(models))}]", text, count=1, flags=re.MULTILINE)
    return text


def _add_lines(path: Path, text: str) -> None:
    if not path.exists():
        write_text(path, text)
    elif path.name != "config":
        write_bytes(path, path.read_bytes() + b"\n" + text.encode("utf-8"))
