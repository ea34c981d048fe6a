"""What the rows that a person has checked say."""

from dubclf.analysis.scorecard import Scorecard
from dubclf.report.document import Block, Bullets, Heading, Line, Table, headers, say
from dubclf.report.results import Results
from dubclf.support.language import plural, tr


def _with_margin(scores: Scorecard, name: str) -> str:
    return f"{scores[name]:.3f} ± {scores[name + '_margin']:.3f}"


def headline_of_test_rows(results: Results) -> list[Line]:
    lines, test = [], results.ranking.test
    if test:
        lines.append(
            say(
                "**{}** it scores **{}**.",
                plural(test["rows"], "On your {:,} test row", "On your {:,} test rows"),
                _with_margin(test, "score"),
            )
        )
    if results.account.checked.fixed_labels:
        line = say("Correcting the labels that a model disputes pulls them towards it, and flatters its CV score.")
        line += say(
            " The test rows are the fair check."
            if test
            else " For a fair check, make test rows with `dubclf review --sample 200`."
        )
        lines.append(line)
    return lines


def on_test_rows(results: Results) -> list[Block]:
    if not (test := results.ranking.test):
        return []
    checked, lines = results.account.checked, []
    cells = [[name, _with_margin(of, "accuracy"), _with_margin(of, "macro_f1")] for name, of in test["labels"].items()]
    for name, (agreed, rows) in checked.agreement.items():
        template = "In {}, the collector agrees with {:.0%} of the test rows that it has labelled too ({:,})."
        lines.append(say(template, name, agreed / rows, rows))
    if checked.test_groups:
        template = (
            "Groups of the test rows that have other rows in training: {:,} of {:,}. The more, the kinder this score."
        )
        lines.append(say(template, checked.test_groups_that_train, checked.test_groups))
    table = Table(headers("Label column | Accuracy | Macro-F1"), cells)
    return [Heading(tr("How does it do on your test rows?")), table, *([Bullets(lines)] if lines else [])]
