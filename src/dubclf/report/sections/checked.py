"""What the rows that a person has checked say."""

from dubclf.analysis.scorecard import Scorecard
from dubclf.dataset.account import Checked
from dubclf.report.document import Block, Bullets, Heading, Line, TableBlock, headers, say, with_settings
from dubclf.report.results import Results
from dubclf.support.language import plural, tr


def headline_of_test_rows(results: Results) -> list[Line]:
    """Lines for the first screen: the score on a few test rows, and a caution if labels have been corrected."""
    test = results.ranking.test
    lines = []
    if test and not results.leading_test:
        on_rows = plural(test["rows"], "On your {:,} test row", "On your {:,} test rows")
        lines.append(say("**{}** it scores **{}**.", on_rows, _with_margin(test, "score")))
    lines += [with_settings(str(remark)) for remark in results.account.checked.remarks]
    if results.account.checked.fixed_labels:
        line = say("Correcting the labels that a model disputes pulls them towards it, and flatters its CV score.")
        if test:
            line += say(" The test rows are the fair check.")
        else:
            line += say(" For a fair check, make test rows with `dubclf review --sample 200`.")
        lines.append(line)
    return lines


def on_test_rows(results: Results) -> list[Block]:
    """The section with each label column's scores on the test rows. It is empty if there are none."""
    test = results.ranking.test
    if not test:
        return []
    cells = [
        [name, _with_margin(scores, "accuracy"), _with_margin(scores, "macro_f1")]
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


def _with_margin(scores: Scorecard, name: str) -> str:
    return f"{scores[name]:.3f} ± {scores[name + '_margin']:.3f}"
