"""How soon the review page opens on a large project, and how soon it answers a key.

python bench/review_page.py FILE --label COL --group COL [--rows 37000] [--keep DIR]

The project has 2,000 corrections and 200 test rows already. The times are taken in a real browser, from the start of
the command to the first text, and from each key to the next text. The floor is a bare write of corrections.csv.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from common import as_csv, data_parser, dubclf_command, publish, read_columns, timed
from dubclf.support.files import write_bytes
from prepare import grown

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from browser import HALF_SCREEN, launch

CORRECTIONS = 2000
TEST_ROWS = 200
KEYS = ["Enter", "Space", "2", "Delete"] * 25
# Faster than anyone reads.
SECONDS_BETWEEN_KEYS = 0.2
COMMAND = "import webbrowser, dubclf.cli; webbrowser.open = id; dubclf.cli.main(['review', '--web'])"
TIME_THE_KEYS = """() => {
  window.waits = [];
  let pressed;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  const drawn = () => requestAnimationFrame(() => waits.push(performance.now() - pressed));
  new MutationObserver(drawn).observe(document.getElementById("text"), { childList: true });
}"""


def make_project(folder: Path, header: list[str], rows: list[list[str]]) -> None:
    _, *labels, group = header
    folder.mkdir(exist_ok=True)
    (folder / "labels.csv").write_bytes(as_csv([header, *rows]))
    options = [word for label in labels for word in ("--label", label)]
    init = [
        "init",
        "project",
        "--data",
        "labels.csv",
        "--text",
        "text",
        *options,
        "--group",
        group,
        "--models",
        "tfidf",
    ]
    subprocess.run(dubclf_command(*init), cwd=folder, check=True, capture_output=True)
    verdicts = [[text, labels[0], "keep", label, ""] for text, label, *_ in rows[:CORRECTIONS]]
    verdicts += [[text, labels[0], "fix", label, "test"] for text, label, *_ in rows[-TEST_ROWS:]]
    (folder / "verdicts.csv").write_bytes(as_csv([["text", "column", "verdict", "label", "purpose"], *verdicts]))
    for command in (["correct", folder / "verdicts.csv"], ["train"]):
        subprocess.run(dubclf_command(*command), cwd=folder / "project", check=True, capture_output=True)


def time_the_page(project: Path) -> dict[str, object]:
    with sync_playwright() as playwright:
        page = launch(playwright).new_page(viewport=HALF_SCREEN)
        started = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-c", COMMAND], cwd=project, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                page.goto(server.stdout.readline().strip())
                page.wait_for_selector("#text p")
                opened = time.perf_counter() - started
                page.evaluate(TIME_THE_KEYS)
                has_similar_rows = None
                for number, key in enumerate(KEYS, start=1):
                    page.keyboard.press(key)
                    while page.evaluate("waits.length") < number:
                        time.sleep(0.02)
                    time.sleep(SECONDS_BETWEEN_KEYS)
                    if has_similar_rows is None and page.locator("#similar").is_visible():
                        has_similar_rows = time.perf_counter() - started
                waits = sorted(page.evaluate("waits"))
            finally:
                server.kill()
    content = (project / "data/checked/corrections.csv").read_bytes()
    floor = statistics.median(timed(lambda: write_bytes(project / "floor", content + os.urandom(8))) for _ in range(20))
    return {
        "seconds to the first text": round(opened, 2),
        "seconds to the first similar rows": has_similar_rows and round(has_similar_rows, 2),
        "ms a key, median": round(statistics.median(waits)),
        "ms a key, 95th percentile": round(waits[round(0.95 * len(waits)) - 1]),
        "ms a key, slowest": round(waits[-1]),
        "ms for the floor": round(1000 * floor, 1),
    }


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--rows", type=int, default=37_000)
    parser.add_argument("--keep", type=Path, help="a folder for the project, which a later run then reuses")
    arguments = parser.parse_args()
    header = ["text", *arguments.label, arguments.group]
    table = [list(row) for row in zip(*read_columns(arguments.file, *header), strict=True)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        if not (folder / "project/models/best").exists():
            make_project(folder, header, grown(table, arguments.rows))
        publish(time_the_page(folder / "project"), arguments.json)


if __name__ == "__main__":
    main()
