"""The calibration of a trained project's models, and the time that its commands take.

Run it in a project whose pipeline is up to date: python PATH/TO/bench/report.py
"""

import subprocess
from functools import partial

from common import dubclf_command, publish, timed
from dubclf.analysis.reliability import reliability
from dubclf.dataset.rows import read_rows
from dubclf.report.results import Results
from dubclf.support.layout import DEFAULT_LAYOUT

COMMANDS = {"--help": ["--help"], "repro with nothing to do": ["repro"], "report stage": ["stage", "report"]}


def main() -> None:
    rows, calibration = read_rows(DEFAULT_LAYOUT.processed), {}
    for result in Results(rows, DEFAULT_LAYOUT).all:
        for column in rows.schema.columns:
            error = reliability(column, rows.targets[column.name], result.oof).error
            calibration[f"{result.name}, {column.name}"] = round(error, 3)
    run = partial(subprocess.run, check=True, capture_output=True)
    run(dubclf_command("repro"))
    seconds = {name: round(timed(partial(run, dubclf_command(*arguments))), 2) for name, arguments in COMMANDS.items()}
    publish({"calibration error": calibration, "seconds": seconds})


if __name__ == "__main__":
    main()
