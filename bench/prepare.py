"""How preparing scales with the rows, and what retyped copies do to the score.

python bench/prepare.py FILE --label COL --group COL
"""

import argparse
import random
from functools import partial

from common import (
    as_csv,
    cross_validated,
    data_parser,
    in_new_process,
    peak_memory_mb,
    prepared_rows,
    publish,
    read_columns,
    timed,
)
from dubclf.analysis.score import score
from dubclf.classifiers.linear import Linear
from dubclf.dataset.rows import Rows

SIZES = (3_700, 37_000, 370_000)


def grown(table: list[list[str]], size: int) -> list[list[str]]:
    """Each row joins the start of a real text to the end of another, so that near twins abound, as they would."""
    chance, rows = random.Random(0), []
    for index in range(size):
        (text, *labels, group), other = table[index % len(table)], chance.choice(table)[0].split()
        words = text.split()
        rows.append(
            [
                " ".join(words[: len(words) // 2 + 1] + other[len(other) // 2 :]),
                *labels,
                f"{group}/{index // len(table)}",
            ]
        )
    return rows


def time_preparing(arguments: argparse.Namespace, warm_up: bytes, content: bytes, repeats: int) -> dict[str, float]:
    prepared_rows(arguments, warm_up)
    seconds = min(timed(partial(prepared_rows, arguments, content)) for _ in range(repeats))
    return {"seconds": round(seconds, 3), "peak_memory_mb": round(peak_memory_mb())}


def retyped(text: str, chance: random.Random) -> str:
    at = chance.randrange(len(text))
    slip = text[:at] + chance.choice("аоеин") + text[at + 1 :]
    return chance.choice(
        [text.lower().rstrip(".?!"), text.upper() + "!!", text.replace(" ", "  ").replace("ё", "е") + "…", slip]
    )


def main() -> None:
    arguments = data_parser(__doc__).parse_args()
    header = ["text", *arguments.label, arguments.group]
    table = [list(row) for row in zip(*read_columns(arguments.file, *header), strict=True)]
    files = {str(size): grown(table, size) for size in SIZES}
    files["37000, half of them one text"] = [
        ["Спасибо!" if at % 2 else text, *rest] for at, (text, *rest) in enumerate(files["37000"])
    ]
    scaling = {
        name: in_new_process(
            time_preparing,
            arguments,
            as_csv([header, *table]),
            as_csv([header, *rows]),
            1 if len(rows) > SIZES[1] else 3,
        )
        for name, rows in files.items()
    }

    def cv_score(rows: Rows) -> float:
        return round(score(rows.targets, cross_validated(rows, Linear()).predicted), 4)

    chance = random.Random(0)
    copies = [
        [retyped(text, chance), *labels, f"copy{chance.randrange(100)}"]
        for text, *labels, _ in chance.sample(table, len(table) // 3)
    ]
    with_copies = prepared_rows(arguments, as_csv([header, *table, *copies]))
    position = with_copies.table.column_names.index("twin_folds")
    unguarded = Rows(
        with_copies.manifest, with_copies.table.set_column(position, "twin_folds", [[0] * len(with_copies)])
    )
    result = {
        "rows": scaling,
        "ten_times_the_rows_takes": round(scaling["37000"]["seconds"] / scaling["3700"]["seconds"], 1),
        "tfidf_score": {
            "as_it_is": cv_score(prepared_rows(arguments)),
            "with_a_third_retyped": cv_score(with_copies),
            "were_twins_not_left_out": cv_score(unguarded),
        },
    }
    publish(result, arguments.json)


if __name__ == "__main__":
    main()
