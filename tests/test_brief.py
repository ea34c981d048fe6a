"""`dubclf brief`."""

from support import fitted, messages
from test_daily import NEXT_TOPIC, mislabelled, verdicts
from test_hand_work import make_test_rows


def test_it_has_checked_rows_first_the_corrected_pairs_and_no_test_row_or_slip(project):
    rows = messages(noise=0.1)
    collected = [*mislabelled(rows[:20]), *rows[20:], ["сбой", "Error: rate limit exceeded", "", "x"]]
    project.write(collected).run("train")
    fixed = [text for text, topic, *_ in rows[:20] if topic == "оплата"]
    own = "<b>*чек*</b> [a](b)"
    given = [[text, "topic", "fix", "оплата"] for text in fixed[:2]]
    project.run(*verdicts(project, *given, [own, "topic", "add", "доставка"]))
    make_test_rows(project, rows[80:])
    project.run("brief", "--output", "out/brief.md")
    brief = project.text("out/brief.md")
    assert brief == project.run("brief").out
    [payment] = [line for line in brief.splitlines() if line.startswith("- `оплата`: ")]
    assert {text.strip("«»") for text in payment.partition(": ")[2].split("; ")[:2]} == set(fixed[:2])
    first_pair = brief.partition("### Do not confuse\n\n")[2].splitlines()[0]
    assert first_pair == f"- `оплата`, not `{NEXT_TOPIC['оплата']}`: «{fixed[0]}»; «{fixed[1]}»"
    assert [text for text, *_ in rows[80:] if text in brief] == []
    assert ("rate limit" in brief, r"&lt;b&gt;\*чек\*&lt;/b&gt; \[a\](b)" in brief) == (False, True)


def test_it_stays_short_however_many_classes_there_are_and_needs_no_run(project):
    for classes, has_examples in [(40, True), (900, False)]:
        rows = [[text * 9, f"класс номер {at % classes}", *rest] for at, (text, _, *rest) in enumerate(messages(700))]
        outcome = project.write(rows).run("brief")
        assert (len(outcome.out) <= 8000, "«" in outcome.out, "Warning" in outcome.err) == (
            True,
            has_examples,
            not has_examples,
        )


def test_descriptions_are_given_with_or_without_examples_and_retrain_nothing(project):
    project.run("train")
    project.set(data__descriptions={"topic": {"Оплата": "Про деньги\nи чеки.", "жалоба": "Ругань."}})
    assert not fitted(project.run("train").err)
    said = project.run("brief").out
    assert "`оплата`: Про деньги и чеки. «" in said
    assert "`жалоба`: Ругань.\n" in said
    project.write([[text, "", "", ""] for text, *_ in messages()])
    assert "`Оплата`: Про деньги и чеки.\n" in project.run("brief").out
