"""The command line. It parses, and then imports only the command that it needs."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dubclf import __version__
from dubclf.support.console import note
from dubclf.support.errors import UserError, explain, require_extra
from dubclf.support.language import language, speaking, tr
from dubclf.support.layout import REVIEW_SHEET

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ModelFolder = Annotated[Path, Option("--model", metavar="DIR", help="A trained model's folder.")]
TextColumns = Annotated[
    list[str] | None, Option("--text", metavar="COL", help="The file's text column, if named otherwise.")
]
BEST = Path("models/best")
# The others speak the project's `report.language`.
COMMANDS_OUTSIDE_A_PROJECT = ("init", "demo")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn a growing labels file into a Russian text classifier whose score can be trusted."""
    if context.invoked_subcommand not in COMMANDS_OUTSIDE_A_PROJECT:
        from dubclf.support.params import project_language

        language.set(project_language())


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    data: Annotated[Path | None, Option(metavar="FILE", help="Your labels file. By default, the sample.")] = None,
    text: Annotated[list[str] | None, Option(metavar="COL", help="The text column; twice for pairs.")] = None,
    label: Annotated[
        list[str] | None, Option(metavar="COL", help="A label column, old or new; may be repeated.")
    ] = None,
    group: Annotated[str | None, Option(metavar="COL", help="The column whose rows stay in one fold, or none.")] = None,
    models: Annotated[str, Option(metavar="A,B", help="The models to train.")] = "",
    language: Annotated[str, Option(metavar="en|ru", help="Of the summary, the review and the messages.")] = "en",
) -> None:
    """Make a git and DVC project, guessing the columns that are not given."""
    from dubclf.commands.init import init

    with speaking(language):
        init(folder, data, text or [], label or [], group, _names([models]), language)


@app.command()
def prepare() -> None:
    """Read the labels file, give an account of it, and deal its rows into folds."""
    from dubclf.pipeline.stages import run_stage

    run_stage("prepare_data")


@app.command(context_settings={"allow_extra_args": True})
def train(
    context: typer.Context,
    models: Annotated[
        list[str] | None, Option(metavar="NAME...", help="Entries of `models`. By default, `run`.")
    ] = None,
    epochs_override: Annotated[int | None, Option(min=1, metavar="N", help="A quick run of N epochs.")] = None,
    folds: Annotated[int | None, Option(min=2, max=50, metavar="K", help="A quick run of K folds.")] = None,
    engine: Annotated[str | None, Option(metavar="local|ray", help="In place of `runtime.engine`.")] = None,
) -> None:
    """Prepare, cross-validate, fit and report, without DVC."""
    from dubclf.pipeline.train import train

    # An option takes one value, so the names after the first arrive as extra arguments.
    if context.args and not models:
        raise UserError(tr("Name models after --models, as in: --models {}", " ".join(context.args)))
    print(train(_names([*(models or []), *context.args]), epochs_override, folds, engine))


@app.command("try")
def try_settings(
    settings: Annotated[
        list[str], Argument(metavar="KEY=VALUE...", help="Such as models.tfidf.c=0.3,3. Commas part alternatives.")
    ],
    models: Annotated[
        list[str] | None, Option(metavar="A,B", help="Only these take part, today too. By default, `run`.")
    ] = None,
    json: Annotated[bool, Option("--json", help="As JSON.")] = False,
) -> None:
    """Score other settings beside today's, on the same folds. It changes nothing."""
    from dubclf.commands.trying import try_settings

    # As with `train`, several names may follow one --models.
    names = [word for word in settings if models and word.replace("-", "_").isidentifier()]
    try_settings([word for word in settings if word not in names], _names([*(models or []), *names]), json)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def repro(context: typer.Context) -> None:
    """Run `dvc repro` with this Python. Other arguments go to DVC."""
    from dubclf.pipeline.repro import repro

    raise typer.Exit(repro(context.args))


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def experiment(context: typer.Context) -> None:
    """Run `dvc exp run` with your corrections and test rows. Other arguments go to DVC."""
    from dubclf.pipeline.experiment import experiment

    raise typer.Exit(experiment(context.args))


@app.command()
def predict(
    texts: Annotated[list[str] | None, Argument(metavar="TEXT", help="What to label; for pairs, two a row.")] = None,
    source: Annotated[
        Path | None, Option("--input", metavar="FILE", help="A table or a .txt; - is standard input.")
    ] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="A .jsonl, .csv or .xlsx file to write.")] = None,
    model: ModelFolder = BEST,
    text: TextColumns = None,
    output_format: Annotated[
        str | None, Option("--format", metavar="jsonl|csv", help="By default, as --output is named.")
    ] = None,
    min_accuracy: Annotated[
        float | None, Option(metavar="SHARE", help="Give no label where it would be less accurate.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add the telling words and similar labelled rows.")] = False,
) -> None:
    """Label texts."""
    from dubclf.serving.predict import predict

    predict(model, texts or [], source, text or [], output, output_format, min_accuracy, explain)


@app.command()
def suggest(
    pool: Annotated[
        Path | None, Argument(help="A file of texts. By default, the labels file's unlabelled rows.")
    ] = None,
    count: Annotated[int, Option(min=1, max=5000, metavar="N", help="How many to pick.")] = 50,
    output: Annotated[Path | None, Option(metavar="FILE", help="A .csv or .xlsx file to write.")] = None,
    model: ModelFolder = BEST,
    text: TextColumns = None,
    class_name: Annotated[str | None, Option("--class", metavar="NAME", help="Look for texts of this class.")] = None,
    column: Annotated[str | None, Option(metavar="COL", help="Pick rows that have no label in this column.")] = None,
) -> None:
    """Rank unlabelled texts by how much a label would help."""
    from dubclf.commands.suggest import suggest

    suggest(pool, model, count, text or [], output, class_name, column)


@app.command()
def review(
    count: Annotated[
        int | None, Option(min=1, max=500, metavar="N", help="How many labels: by default 100 suspects, or all.")
    ] = None,
    sample: Annotated[int | None, Option(min=1, metavar="N", help="About N random rows, to become test rows.")] = None,
    output: Annotated[Path, Option(metavar="FILE", help="An .xlsx or .csv file to write.")] = REVIEW_SHEET,
    batch: Annotated[int | None, Option(min=0, metavar="N", help="The rows of the batch with this number.")] = None,
    class_name: Annotated[
        str | None, Option("--class", metavar="NAME", help="All rows of this class, test rows included.")
    ] = None,
    pair: Annotated[
        tuple[str, str] | None, Option(metavar="A B", help="The rows confused between these classes.")
    ] = None,
    lines: Annotated[str | None, Option(metavar="A-B", help="The rows on these lines.")] = None,
    unlabelled: Annotated[bool, Option("--unlabelled", help="The file's rows that have no label.")] = False,
    recorded: Annotated[bool, Option("--recorded", help="Your verdicts and test rows, to change or undo.")] = False,
    column: Annotated[str | None, Option(metavar="COL", help="Only this label column.")] = None,
    web: Annotated[bool, Option("--web", help="In the browser, one key a row, and not as a sheet.")] = False,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="For --web. By default, any free one.")] = 0,
    source: Annotated[
        Path | None, Option("--input", metavar="FILE", help="The texts of any file, such as a log, to train on.")
    ] = None,
    text: TextColumns = None,
) -> None:
    """Check labels, by default the suspects, in the browser or in a sheet."""
    from dubclf.checking.focus import Focus

    focus = Focus(
        sample, batch, class_name, pair, lines, unlabelled, recorded, column, count, source, tuple(text or [])
    )
    if web:
        from dubclf.commands.review_web import review_web

        review_web(focus, port)
    else:
        from dubclf.commands.review import review_sheet

        review_sheet(focus, output)


@app.command()
def correct(
    file: Annotated[Path | None, Argument(help="A table with text, column, verdict and label.")] = None,
    drop_lines: Annotated[str | None, Option(metavar="A-B", help="Drop the rows on these lines.")] = None,
    keep_lines: Annotated[str | None, Option(metavar="A-B", help="Accept the labels on these lines.")] = None,
    drop_batch: Annotated[int | None, Option(min=0, metavar="N", help="Drop the rows of this batch.")] = None,
    keep_batch: Annotated[int | None, Option(min=0, metavar="N", help="Accept the labels of this batch.")] = None,
    restore_batch: Annotated[
        int | None, Option(min=0, metavar="N", help="Take back the drop of this batch, and accept nothing.")
    ] = None,
    new_class: Annotated[
        list[str] | None, Option(metavar="NAME", help="A class that no row has yet; may be repeated.")
    ] = None,
    forget_missing: Annotated[
        bool, Option("--forget-missing", help="Say that the missing corrections and test rows are gone for good.")
    ] = False,
) -> None:
    """Record verdicts, which every later snapshot obeys."""
    from dubclf.commands.correct import correct

    correct(file, drop_lines, keep_lines, drop_batch, keep_batch, new_class or [], forget_missing, restore_batch)


@app.command()
def brief(output: Annotated[Path | None, Option(metavar="FILE", help="A .md file to write.")] = None) -> None:
    """Describe the classes and their hard cases, for the collector's prompt."""
    from dubclf.commands.brief import brief

    brief(output)


@app.command()
def evaluate(
    file: Path,
    model: Annotated[Path, Option(metavar="DIR|N", help="A model's folder, or its number in `history`.")] = BEST,
    json: Annotated[bool, Option("--json", help="As JSON.")] = False,
    errors: Annotated[Path | None, Option(metavar="FILE", help="A .csv or .xlsx file for the wrong answers.")] = None,
) -> None:
    """Score a model on a labelled file."""
    from dubclf.commands.evaluate import evaluate

    evaluate(file, model, json, errors)


@app.command()
def history() -> None:
    """List the models that are kept."""
    from dubclf.commands.models import history

    history()


@app.command()
def rollback(number: Annotated[int | None, Argument(metavar="N", help="Its number in the history.")] = None) -> None:
    """Put an earlier model in models/best."""
    from dubclf.commands.models import rollback

    rollback(number)


@app.command()
def promote() -> None:
    """Put the model that was held back in models/best."""
    from dubclf.commands.models import promote

    promote()


@app.command()
def clean() -> None:
    """Take the models of earlier snapshots out of DVC's cache. No snapshot of the labels is lost."""
    from dubclf.pipeline.dvc_cache import clean

    clean()


@app.command()
def export(
    export_format: Annotated[str, Option("--format", metavar="hf|onnx|onnx-int8")],
    output: Annotated[Path, Option(metavar="DIR", help="A new folder, or an earlier export.")],
    model: ModelFolder = BEST,
    source: Annotated[
        Path | None, Option("--input", metavar="FILE", help="Texts to check on. By default, the project's.")
    ] = None,
    trim: Annotated[bool, Option("--trim", help="For ONNX: keep only the tokens of the project's alphabets.")] = False,
) -> None:
    """Write a model in a format that needs no dubclf."""
    from dubclf.serving.export import export

    export(model, export_format, output, source, trim)


@app.command()
def serve(
    model: ModelFolder = BEST,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    show_rows: Annotated[
        bool, Option("--show-rows", help="Let `explain` show similar training rows to whoever asks.")
    ] = False,
    log: Annotated[
        Path | None, Option(metavar="FILE", help="A .jsonl file to append each text and its answers to.")
    ] = None,
) -> None:
    """Label texts over HTTP, and take up each newly trained model."""
    require_extra("serve", "fastapi", "fastapi_offline", "uvicorn")
    from dubclf.serving.server import serve

    serve(model, host, port, show_rows, log)


@app.command(hidden=True)
def demo() -> None:
    """Train on the sample in demo/."""
    from dubclf.commands.demo import demo

    raise typer.Exit(demo())


@app.command()
def doctor() -> None:
    """Check this machine and this project, and give the fix for each fault."""
    from dubclf.commands.doctor import doctor

    raise typer.Exit(0 if doctor() else 1)


@app.command(hidden=True, context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def stage(name: str, context: typer.Context) -> None:
    """Run one stage of dvc.yaml, on a model if one follows. Options are there only for DVC to see them change."""
    from dubclf.pipeline.stages import run_stage

    run_stage(name, *(word for word in context.args[:1] if not word.startswith("--")))


def _names(values: list[str]) -> list[str]:
    return [name for value in values for name in value.replace(",", " ").split()]


def main(arguments: list[str] | None = None) -> None:
    # The libraries make a million objects that never die. Collecting less often, and not at exit, saves seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # numpy and scipy each bring an OpenBLAS, whose idle threads would spin on the cores that the other needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
    # Redirected output would otherwise take the Windows code page, which lacks emoji and may lack Cyrillic.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    with speaking("en"):
        try:
            # On Windows click would expand `*`, `~` and `%NAME%` in the texts to label.
            app(arguments, prog_name="dubclf", windows_expand_args=False)
        except Exception as error:
            explanation = explain(error)
            if explanation is None:
                raise
            note(tr("Error: {}", explanation))
            sys.exit(1)
