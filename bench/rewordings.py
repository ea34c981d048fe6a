"""Is the CV score true when the collector rewords its rows, and what does that cost an ordinary file?

python bench/rewordings.py scripted FILE --label COL     rewordings made by a script, against rows that never entered
python bench/rewordings.py paraphrases FILE              free ones of the sample's rows, such as bench/paraphrases.csv
python bench/rewordings.py ordinary FILE --label COL     the file as it is, with `data.rewordings` off and on

Every figure is `tfidf`'s accuracy, in points. bench/paraphrases.csv is model-written.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from itertools import product
from pathlib import Path
from statistics import mean

import numpy as np
from sklearn.metrics import f1_score

import dubclf
from common import as_csv, cross_validated, paint_nothing, publish, read_columns, run_in_process, set_param
from dubclf.classifiers.linear import Linear
from dubclf.dataset.prepare import prepare, remember
from dubclf.dataset.rows import Rows
from dubclf.dataset.settings import CvSettings, DataSettings

SAMPLE = Path(__file__).resolve().parent.parent / "data/labels.csv"
HEADER = ["text", "label", "group"]
FIRST_ROWS = 400
FOLDS = (4, 5, 6, 7)
UNSEEN_ROWS = 1500
OPENINGS = ["Здравствуйте.", "Слушай,", "Добрый день!", "Вот что:", "Извините за беспокойство,", "Привет,", "Итак,"]
ENDINGS = ["Спасибо.", "Заранее благодарю!", "Вот так.", "Жду ответа.", "Если можно.", "Это всё.", "Ну вот."]

# A text, its label and its group.
Row = tuple[str, str, str]


@contextmanager
def empty_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        yield


def with_phrases(text: str, chance: random.Random, _: list[str]) -> str:
    return f"{chance.choice(OPENINGS)} {text} {chance.choice(ENDINGS)}"


def with_other_words(text: str, chance: random.Random, vocabulary: list[str]) -> str:
    """A third of the words changed, and the rest reordered."""
    words = text.split()
    for position in chance.sample(range(len(words)), round(len(words) / 3)):
        words[position] = chance.choice(vocabulary)
    chance.shuffle(words)
    return " ".join(words)


def play(snapshots: list[list[Row]], unseen: list[Row]) -> tuple[float, bool]:
    """How far the last CV is above the unseen rows, and whether a model that is no better is said to have helped."""
    texts, truth, _ = zip(*unseen, strict=True)
    scores = []
    with empty_folder():
        Path("first.csv").write_bytes(as_csv([HEADER, *snapshots[0]]))
        options = ["--text", "text", "--label", "label", "--group", "none", "--models", "tfidf"]
        run_in_process("init", "project", "--data", "first.csv", *options)
        with chdir("project"):
            set_param("best", "guard", value=False)
            for rows in snapshots:
                Path("data/labels.csv").write_bytes(as_csv([HEADER, *rows]))
                run_in_process("train")
                answers = [answer["label"] for answer in dubclf.load().predict(list(texts))]
                scores.append(f1_score(truth, answers, labels=sorted(set(truth)), average="macro"))
            in_cv = json.loads(Path("reports/final_best.json").read_bytes())["labels"]["label"]["accuracy"]
            says_helped = "snapshot helped" in Path("reports/summary.md").read_text(encoding="utf-8")
    return 100 * float(in_cv - np.mean(np.array(answers) == truth)), says_helped and scores[-1] <= scores[0]


def scripted(rows: list[Row]) -> dict[str, object]:
    chance = random.Random(0)
    rows = chance.sample(rows, FIRST_ROWS + UNSEEN_ROWS)
    first, unseen = rows[:FIRST_ROWS], rows[FIRST_ROWS:]
    vocabulary = [word for text, *_ in first for word in text.split()]
    found: dict[str, object] = {"with no rewordings": round(play([first], unseen)[0], 1)}
    false_claims = 0
    for reword, share in product([with_phrases, with_other_words], [0.1, 1]):
        later = []
        at_once = []
        for times in (2, 5, 12):
            sources = first[: round(share * FIRST_ROWS)] * times
            copies = [(reword(text, chance, vocabulary), label, "") for text, label, _ in sources]
            chance.shuffle(copies)
            gap, is_false_claim = play([first, first + copies], unseen)
            false_claims += is_false_claim
            later.append(round(gap, 1))
            at_once.append(round(play([chance.sample(first + copies, len(first + copies))], unseen)[0], 1))
        name = f"{reword.__name__}, {share:.0%} of the rows 2, 5 and 12 times"
        found[name] = f"in a later snapshot {later}; shuffled into the first {at_once}"
    return found | {'"helped" of a model that was no better, of 12': false_claims}


def last_rows(snapshots: list[list[Row]], rewordings: bool, has_groups: bool = False, folds: int = 5) -> Rows:
    settings = DataSettings(
        text=["text"], labels=["label"], group="group" if has_groups else None, rewordings=rewordings
    )
    with empty_folder():
        for rows in snapshots:
            prepared = prepare(as_csv([HEADER, *rows]), settings, CvSettings(folds=folds))
            remember(prepared)
    return prepared.rows


def accuracy(rows: Rows, texts: set[str] | None = None) -> float:
    is_right = rows.targets["label"].right(cross_validated(rows, Linear()).predicted["label"])
    return 100 * float(is_right[[texts is None or text in texts for (text,) in rows.texts]].mean())


def paraphrases(path: Path) -> dict[str, object]:
    """On the paraphrases and their sources, how far CV is above that with the true families as groups.

    These are few rows, so each figure is the mean over several numbers of folds.
    """
    sample = list(zip(*read_columns(SAMPLE, "text", "topic", "dialog"), strict=True))
    pairs = [(int(source), text) for source, text in zip(*read_columns(path, "source", "text"), strict=True)]
    involved = {text for _, text in pairs} | {sample[source][0] for source, _ in pairs}
    copies = [(text, sample[source][1], f"new{number}") for number, (source, text) in enumerate(pairs)]
    beside = []
    for number, row in enumerate(sample):
        beside += [row, *(copy for copy, (source, _) in zip(copies, pairs, strict=True) if source == number)]
    chance = random.Random(0)
    arrivals = {
        "in a later snapshot": [sample, sample + chance.sample(copies, len(copies))],
        "beside their sources": [beside],
        "shuffled into the first snapshot": [chance.sample(beside, len(beside))],
    }

    def in_cv(snapshots: list[list[Row]], rewordings: bool, has_groups: bool) -> float:
        return mean(accuracy(last_rows(snapshots, rewordings, has_groups, folds), involved) for folds in FOLDS)

    found: dict[str, object] = {}
    for has_groups in (False, True):
        group_of = [row[2] if has_groups else str(number) for number, row in enumerate(sample)]
        truly = [(text, label, group_of[number]) for number, (text, label, _) in enumerate(sample)]
        truly += [(text, sample[source][1], group_of[source]) for source, text in pairs]
        honest = in_cv([truly], rewordings=False, has_groups=True)
        for name, snapshots in arrivals.items():
            off, on = (in_cv(snapshots, rule, has_groups) - honest for rule in (False, True))
            found[name + (", with groups" if has_groups else "")] = f"off {off:+.1f}, on {on:+.1f}"
    return found


def ordinary(rows: list[Row]) -> dict[str, object]:
    arrivals = {
        "as it is": [rows],
        "a fifth, a tenth more, and then the rest": [rows[: len(rows) // 5], rows[: 3 * len(rows) // 10], rows],
        "sorted by class": [sorted(rows, key=lambda row: row[1])],
    }
    found: dict[str, object] = {}
    for name, snapshots in arrivals.items():
        off, on = (last_rows(snapshots, rule) for rule in (False, True))
        joined = np.mean(np.array(on.groups) != on.own_groups)
        found[name] = f"{accuracy(on) - accuracy(off):+.1f}, with {joined:.0%} of the rows joined"
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["scripted", "paraphrases", "ordinary"])
    parser.add_argument("file", type=lambda name: Path(name).resolve())
    parser.add_argument("--label")
    arguments = parser.parse_args()
    paint_nothing()
    if arguments.part == "paraphrases":
        publish(paraphrases(arguments.file))
        return
    texts, labels = read_columns(arguments.file, "text", arguments.label)
    rows = [(text, label, "") for text, label in zip(texts, labels, strict=True) if label]
    publish(scripted(rows) if arguments.part == "scripted" else ordinary(rows))


if __name__ == "__main__":
    main()
