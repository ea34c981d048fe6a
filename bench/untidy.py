"""Each model's accuracy on unseen rows as people really type them, with `train.tidy` off and on.

python bench/untidy.py FILE --label COL [--group COL] [--models tfidf,frozen,mini] [--foreign FILE]

One fold is unseen. Beside each accuracy stands the mean confidence, by which `predict --input` estimates it, and a `!`
if that command would warn. The changes to the texts are made by a script. `--foreign` adds texts of another kind
altogether, of which only the confidence is known.
"""

import random
import re
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

import dubclf
from common import as_csv, data_parser, paint_nothing, prepared_rows, publish, read_columns, run_in_process, set_param
from dubclf.dataset.rows import Rows
from dubclf.serving.classifier import Classifier
from dubclf.serving.outlook import Outlook

LOOK_ALIKES = dict(zip("аеорсухАВЕКМНОРСТХ", "aeopcyxABEKMHOPCTX", strict=True))
KEYBOARD = ["йцукенгшщзхъ", "фывапролджэ", "ячсмитьбю"]
OTHER_LAYOUT = str.maketrans("".join(KEYBOARD), "qwertyuiop[]asdfghjkl;'zxcvbnm,.")
SHARE_CHANGED = 0.3
FOREIGN_TEXTS = 700


def with_look_alikes(text: str, chance: random.Random) -> str:
    return "".join(LOOK_ALIKES.get(letter, letter) if chance.random() < SHARE_CHANGED else letter for letter in text)


def with_slips(text: str, chance: random.Random) -> str:
    """A letter is dropped, doubled, swapped with the next, or taken for its neighbour on the keyboard."""

    def slip(match: re.Match[str]) -> str:
        word = match[0]
        if chance.random() >= SHARE_CHANGED:
            return word
        at = chance.randrange(len(word) - 1)
        keys = next((row for row in KEYBOARD if word[at] in row), word[at])
        pair = word[at : at + 2]
        slips = [pair[1], pair[0] + pair, pair[::-1], keys[keys.index(pair[0]) - 1] + pair[1]]
        return word[:at] + chance.choice(slips) + word[at + 2 :]

    return re.sub(r"[а-яёА-ЯЁ]{2,}", slip, text)


CHANGES = {
    "clean": lambda text, _: text,
    "capitals": lambda text, _: text.upper(),
    "lower case, no punctuation": lambda text, _: " ".join(re.findall(r"\w+", text.lower())) or text,
    "look-alikes": with_look_alikes,
    "slips": with_slips,
    "first half only": lambda text, _: " ".join(text.split()[: (len(text.split()) + 1) // 2]),
    "wrong keyboard layout": lambda text, _: text.lower().translate(OTHER_LAYOUT),
}


def in_words(model: Classifier, texts: list[str], truth: list[str] | None) -> str:
    answers = model.answers(texts)
    outlook = Outlook(model)
    outlook.add([model.as_text(text) for text in texts], answers)
    estimate = f"({outlook.expected('label'):.3f}{'!' if outlook.is_far_lower('label') else ''})"
    if truth is None:
        return estimate
    is_right = [answer["label"].label == label for answer, label in zip(answers, truth, strict=True)]
    return f"{np.mean(is_right):.3f} {estimate}"


def measure(rows: Rows, models: list[str], foreign: list[str]) -> dict[str, object]:
    [column] = rows.schema.columns
    labels = column.decode(rows.targets[column.name].matrix)
    trains = np.flatnonzero(rows.trains(0))
    unseen = np.flatnonzero((rows.folds == 0) & rows.targets[column.name].given)
    table = [[rows.texts[row][0], column.as_cell(labels[row]), rows.groups[row]] for row in trains]
    Path("labels.csv").write_bytes(as_csv([["text", "label", "group"], *table]))
    columns = ["--text", "text", "--label", "label", "--group", "group"]
    run_in_process("init", "project", "--data", "labels.csv", *columns, "--models", ",".join(models))
    found: dict[str, object] = {"unseen rows": len(unseen)}
    with chdir("project"):
        set_param("cv", "folds", value=3)
        set_param("best", "guard", value=False)
        for tidy in (False, True):
            set_param("train", "tidy", value=tidy)
            run_in_process("train")
            for name in [*models, "best"]:
                model = dubclf.load(f"models/{name}")
                figures = {}
                for title, change in CHANGES.items():
                    chance = random.Random(0)
                    texts = [change(rows.texts[row][0], chance) for row in unseen]
                    figures[title] = in_words(model, texts, [labels[row] for row in unseen])
                if foreign:
                    figures["foreign"] = in_words(model, foreign, None)
                found[f"{name}, {'tidy' if tidy else 'plain'}"] = figures
    return found


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--models", default="tfidf,frozen,mini")
    parser.add_argument("--foreign", type=Path)
    arguments = parser.parse_args()
    paint_nothing()
    rows = prepared_rows(arguments)
    foreign = read_columns(arguments.foreign, "text")[0][:FOREIGN_TEXTS] if arguments.foreign else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        found = measure(rows, arguments.models.split(","), foreign)
    publish(found, arguments.json)


if __name__ == "__main__":
    main()
