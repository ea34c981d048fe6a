"""What the rows that a person has checked say."""

from statistics import mean

from dubclf.dataset.account import Checked
from dubclf.dataset.test_rows import usual_sample_size
from dubclf.release.decision import LEAST_TEST_ROWS
from dubclf.report.document import Block, Bullets, Heading, Line, TableBlock, headers, say, with_settings
from dubclf.report.results import Results
from dubclf.support.language import plural, tr


def headline_of_test_rows(results: Results) -> list[Line]:
    """Lines for the first screen: the score on a few test rows, and what came of the user's own labels."""
    test = results.ranking.test
    lines = []
    if test and not results.leading_test:
        on_rows = plural(test["rows"], "On your {:,} test row", "On your {:,} test rows")
        right = mean(scores["accuracy"] for scores in test["labels"].values())
        template = "**{}** it gets {:.0%} of its answers right. Under {} rows, that is only a rough guide."
        lines.append(say(template, on_rows, right, LEAST_TEST_ROWS))
    lines += [with_settings(str(remark)) for remark in results.account.checked.remarks]
    if taught := results.ranking.taught:
        template = (
            "Of the rows that you added or fixed, this model answers **{:,} of {:,}** as you said. It has trained on "
            "them."
        )
        line = say(template, taught.as_taught, taught.rows)
        if taught.as_taught < taught.rows:
            line += say(" In the others, similar rows outweigh yours: check those, or add more such examples.")
        lines.append(line)
    if _has_corrected_labels(results):
        line = say("Correcting the labels that a model disputes pulls them towards it, and flatters its CV score.")
        if test:
            line += say(" The test rows are the fair check.")
        else:
            line += say(
                " For a fair check, make test rows with `dubclf review --web --sample {}`.",
                usual_sample_size(len(results.rows)),
            )
        lines.append(line)
    return lines


def _has_corrected_labels(results: Results) -> bool:
    """Moving rows into the new half of a split class corrects nothing that a model disputed."""
    origins = results.origins
    for column in results.account.columns:
        halves = [child for _, child in column.splits]
        labels = results.rows.table[f"label.{column.name}"].to_pylist()
        before_and_after = zip(origins.collected_labels(column.name), labels, origins.checked(column.name), strict=True)
        if any(
            is_checked and old not in (None, new) and new not in halves for old, new, is_checked in before_and_after
        ):
            return True
    return False


def on_test_rows(results: Results) -> list[Block]:
    """The section with each label column's scores on the test rows. It is empty if there are none."""
    test = results.ranking.test
    if not test:
        return []
    # A few rows give no interval worth showing: if all are right, it is ± 0.
    form = "{:.3f} ± {:.3f}" if results.leading_test else "{:.2f}"
    cells = [
        [name, *(form.format(scores[measure], scores[f"{measure}_margin"]) for measure in ("accuracy", "macro_f1"))]
        for name, scores in test["labels"].items()
    ]
    blocks: list[Block] = [
        Heading(tr("How does it do on your test rows?")),
        TableBlock(headers("Label column | Accuracy | Macro-F1"), cells),
    ]
    notes = _notes_on_test_rows(results.account.checked)
    if notes:
        blocks.append(Bullets(notes))
    return blocks


def _notes_on_test_rows(checked: Checked) -> list[Line]:
    lines = []
    for name, (agreed, rows) in checked.agreement.items():
        template = "In {}, the collector agrees with {:.0%} of the test rows that it has labelled too ({:,})."
        lines.append(say(template, name, agreed / rows, rows))
    if checked.test_groups:
        template = (
            "Groups of the test rows that have other rows in training: {:,} of {:,}. The more, the kinder this score."
        )
        lines.append(say(template, checked.test_groups_that_train, checked.test_groups))
    return lines
