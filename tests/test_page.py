"""The review page in a real browser, worked by keyboard. What it has saved is judged by the next run."""

import os
import re
import threading
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from browser import HALF_SCREEN, installed_browser, launch
from dubclf.checking.focus import Focus
from dubclf.commands.review_web import open_page
from dubclf.support import files
from dubclf.support.language import speaking
from support import TOPICS, Project, messages
from test_daily import best, mislabelled, recorded, verdicts
from test_hand_work import held_out, make_test_rows
from test_prepare import labels_of

HTML = '<img src=x onerror="document.title=1"><b>курьер</b> посылка трек срочно </p>&amp; {}'
TRUTH = {text: topic for text, topic, *_ in messages(400)}
UNLABELLED = [[text, "", "", dialog] for text, _, _, dialog in messages(2, 200)]
ROWS = [*mislabelled(messages(80), every=12), [HTML, "возврат", "высокая", "x"], *UNLABELLED]
GIVEN = {text: topic for text, topic, *_ in ROWS}


@pytest.fixture(scope="module")
def browser():
    if installed_browser() is None:
        reason = "The review page's tests need Chromium, Chrome or Edge, and none is installed."
        (pytest.fail if os.environ.get("DUBCLF_NEEDS_BROWSER") else pytest.skip)(reason)
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="module")
def trained_for_page(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("page")).write(ROWS).set(best__guard=True)
    make_test_rows(project, messages(2, 300))
    project.run("train")
    return project


@pytest.fixture
def project(trained_for_page, tmp_path, monkeypatch):
    project = trained_for_page.copy(tmp_path / "project")
    monkeypatch.chdir(project.root)
    return project


@contextmanager
def serving(language="en", **focus):
    with speaking(language), open_page(Focus(**focus)) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


class Tab:
    def __init__(self, browser, server):
        self.server = server
        self.page = browser.new_page(viewport=HALF_SCREEN)
        self.faults = []
        self.requests = []
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("request", lambda request: self.requests.append(request))
        self.page.goto(server.url)
        expect(self["#count"]).not_to_be_empty()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    @property
    def text(self):
        return self["#text"].text_content()

    def settle(self):
        expect(self["body"]).not_to_have_attribute("aria-busy", "true", timeout=30_000)

    def press(self, *keys):
        """Returns the text that was showing."""
        text = self.text
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()
        return text

    def type(self, letters):
        """As the Russian layout does, whose keys Playwright lacks."""
        session = self.page.context.new_cdp_session(self.page)
        for letter in letters:
            session.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": letter, "text": letter, "code": "KeyA"})

    def digit_of(self, name):
        return self[f".choice:has(span:text-is('{name}'))"].get_attribute("data-digit")

    def open(self, selector):
        self[selector].focus()
        self.press("Enter")


@pytest.fixture
def visit(browser):
    """Opens a tab, on a server of its own unless one is given."""
    tabs = []
    with ExitStack() as servers:

        def open_tab(server=None, **options):
            tabs.append(Tab(browser, server or servers.enter_context(serving(**options))))
            return tabs[-1]

        yield open_tab
        for tab in tabs:
            tab.page.close()
            assert tab.faults == []
            assert all(request.url.startswith(tab.server.url) for request in tab.requests)


def test_each_key_on_the_suspects_is_obeyed_by_the_next_run(project, visit):
    tab = visit(column="topic", lines="2-200")
    tab.open("[data-kind=suspects]")
    expect(tab["#similar li"]).to_have_count(3)
    while tab.text == HTML:
        tab.press("ArrowRight")
    accepted = tab.press("Enter")
    labelled = {accepted: TRUTH[accepted]}
    for keys in (["Space"], ["Delete"], ["Shift+Delete"], ["ArrowRight"], ["3"]):
        if tab.text == HTML:
            tab.press("ArrowRight")
        third = tab[".choice span"].nth(2).text_content()
        labelled[tab.text] = {"Delete": "None", "Shift+Delete": None, "3": third}.get(keys[0], GIVEN[tab.text])
        tab.press(*keys)
    undone = tab.press("Enter", "ArrowLeft")
    assert tab.text == undone
    tab.type("дост")
    labelled[tab.press("Enter")] = "доставка"
    tab.type("Жалоба")
    assert tab.press("Enter") == tab.text
    labelled[tab.press("Enter")] = "Жалоба"
    tab.page.keyboard.type("jgkf")
    labelled[tab.press("Enter")] = "оплата"
    assert "of the last 8" in tab["#recent"].text_content()

    tab.open("#finish")
    assert ("Verdicts recorded: 8" in tab["#end"].text_content(), tab["#command"].text_content()) == (
        True,
        "dubclf train",
    )
    project.run("train")
    assert {text: next(iter(labels_of(project, text)), None) for text in labelled} == labelled
    assert len(list((project / "data/checked/backups").glob("corrections*"))) <= 2


def test_a_text_of_html_stays_text_and_the_page_fits_half_a_screen(project, visit):
    project.run(*verdicts(project, [ROWS[1][0], "topic", "fix", "<i>x</i>"]), "--new-class", "<i>x</i>")
    tab = visit(lines="322", language="ru")
    assert (tab.text, tab["#keep"].text_content()) == (HTML, "ПробелОставить")
    tab.type("<i")
    assert tab["#matches button"].first.text_content() == "<i>x</i>"
    assert (tab["img, main i, #text b"].count(), tab.page.title()) == (0, "Проверка меток · dubclf")
    tab.press("Escape")
    expect(tab["#similar li"]).to_have_count(3)
    overflow = "(node) => [node.scrollWidth - node.clientWidth, node.scrollHeight - node.clientHeight]"
    assert tab["html"].evaluate(overflow) == [0, 0]
    light = tab["body"].evaluate("(body) => getComputedStyle(body).backgroundColor")
    tab.page.emulate_media(color_scheme="dark")
    assert tab["body"].evaluate("(body) => getComputedStyle(body).backgroundColor") != light


def test_a_batch_opens_with_its_alarm_and_the_rows_that_show_it_and_says_when_it_is_settled(project, visit):
    moved = [[text, topic.replace("возврат", "оплата"), *rest] for text, topic, *rest in messages(30, 100)]
    project.write(ROWS + moved).run("train")
    tab = visit(batch=1)
    expect(tab["#alarm"]).to_contain_text("look like «возврат» are labelled «оплата»")
    while (tab["#given"].text_content(), TRUTH[tab.text]) == ("оплата", "возврат"):
        tab.press("Enter")
    expect(tab["#alarm"]).to_contain_text("No alarm stands")
    assert len(recorded(project)) == sum(TRUTH[text] == "возврат" for text, *_ in moved)
    project.run("train")
    assert best(project)["held_back"] is None


@pytest.mark.parametrize("verdict", ["drop", "keep"])
def test_a_whole_batch_is_judged_by_two_presses(project, visit, verdict):
    project.write(ROWS + mislabelled(messages(15, 100), every=2)).run("train")
    tab = visit(batch=1)
    expect(tab[f"#{verdict}-batch"]).to_be_visible()
    tab.open(f"#{verdict}-batch")
    assert not (project / "data/checked/corrections.csv").exists()
    tab.open(f"#{verdict}-batch")
    expect(tab["#alarm"]).to_contain_text("No alarm stands")
    expect(tab["#end"]).to_contain_text("dubclf train")
    assert {row[2] for row in recorded(project)} == {verdict}
    project.run("train")
    assert best(project)["bad_batch"] is None


def test_mending_an_alarmed_batch_ends_its_alarm(project, visit):
    project.write(ROWS + mislabelled(messages(15, 100), every=2)).run("train")
    assert "review --batch 1" in project.text("reports/summary.md")
    tab = visit(column="topic")
    tab.open("[data-kind=batch]")
    assert tab["#count"].text_content() == "0 of 60"
    while tab["#given"].text_content() != TRUTH[tab.text]:
        tab.press(tab.digit_of(TRUTH[tab.text]))
    project.run("train")
    assert (best(project)["bad_batch"], best(project)["held_back"]) == (None, None)


def test_a_pair_is_worked_to_its_end_and_the_skipped_come_again(project, visit):
    tab = visit(pair=("доставка", "оплата"))
    skipped = tab.press("ArrowRight")
    fixed = []
    while tab["#card"].is_visible():
        fixed.append(tab.press(tab.digit_of(TRUTH[tab.text])))
    assert "dubclf train" in tab["#end"].text_content()
    tab.open("#skipped")
    assert tab.text == skipped
    project.run("prepare")
    assert len(fixed) > 3
    assert all(labels_of(project, text) == [TRUTH[text]] for text in fixed)


def test_a_class_is_split_with_its_test_rows_which_show_no_guess(project, visit):
    tab = visit(column="topic")
    tab["#classes"].focus()
    tab.press("End")
    assert tab["#given"].text_content() == "оплата"
    moved = []
    while tab["#card"].is_visible():
        if "test row" in tab["#facts"].text_content():
            assert ("%" in tab["#choices"].text_content(), tab["#accept"].is_disabled()) == (False, True)
        if "чек" in tab.text:
            tab.type("чеки")
            moved.append(tab.press(*["Enter"] * (1 if moved else 2)))
        else:
            tab.press("Space")
    assert "accept" not in project.run("prepare").err
    now = {row["text"]: row["label.topic"] for row in project.table()} | held_out(project)
    assert {text for text, topic in now.items() if topic == "чеки"} == set(moved)


def test_unlabelled_rows_come_in_suggests_order_and_are_labelled_in_each_column(project, visit):
    order = [line.split(",")[0] for line in project.run("suggest").out.splitlines()[1:]]
    tab = visit()
    assert tab["[data-kind=unlabelled] b"].text_content() == "16"
    tab.open("[data-kind=unlabelled]")
    assert [tab.press("Enter", "Enter") for _ in order] == order
    project.run("prepare")
    assert [labels_of(project, text) for text in order] == [[TRUTH[text]] for text in order]


def test_a_sample_is_blind_and_becomes_test_rows(project, visit):
    tab = visit(sample=4, column="topic")
    texts = []
    while tab["#card"].is_visible():
        assert [tab.digit_of(name) for name in sorted(TOPICS)] == ["1", "2", "3"]
        texts.append(tab.press("Enter", "Space", "Delete", "2"))
    tab.press("ArrowLeft")
    replies = [request.response().json() for request in tab.requests if request.method == "POST"]
    cards = [reply.get("view", reply)["card"] for reply in replies]
    assert {(card["given"], card["suggested"], card["line"], *card["likely"]) for card in filter(None, cards)} == {
        (None, None, None)
    }
    assert "missing" not in project.run("prepare").err
    assert [held_out(project).get(text) for text in texts] == ["доставка"] * 3 + [None]
    assert [labels_of(project, text) for text in texts[:3]] == [[]] * 3


def test_an_example_of_ones_own_is_added_and_a_test_row_is_refused(project, visit):
    tab = visit()
    tab.open("#own")
    tab.type("свой пример 1")
    tab.press("Enter")
    tab.press(tab.digit_of("оплата"))
    tab.press("1", "ArrowLeft")
    tab["#search"].click()
    tab["#matches button:text-is('низкая')"].click()
    tab.settle()
    tab.type(messages(1, 300)[0][0])
    tab.press("Enter", "1")
    assert "Not saved" in tab["#failure"].text_content()
    project.run("prepare")
    [row] = [row for row in project.table() if row["added"]]
    assert (row["text"], row["label.topic"], row["label.urgency"]) == ("свой пример 1", "оплата", "низкая")


def test_several_labels_of_a_pair_are_ticked_by_key_and_by_mouse(tmp_path, monkeypatch, visit):
    monkeypatch.chdir(tmp_path)
    rows = [[text, urgency, topic] for text, topic, urgency, _ in messages(noise=0.2)]
    data = {"text": ["q", "a"], "labels": "tags", "multi_label": {"tags": "|"}}
    project = Project(tmp_path).write(rows, ["q", "a", "tags"]).set(data=data)
    project.run("train")
    tab = visit()
    first, second = tab["#text p"].all_text_contents()
    expected = {*tab[".choice[aria-pressed=true] span"].all_text_contents(), tab[".choice span"].nth(2).text_content()}
    tab.press("2", "3", "2", "Enter")
    none = tab["#text p"].first.text_content()
    tab[".choice"].last.click()
    tab["#accept"].dblclick(delay=150)
    tab.settle()
    assert len(recorded(project)) == 2
    project.run("prepare")
    labels = {(row["text"], row["text_pair"]): row["label.tags"] for row in project.table()}
    assert (set(labels[first, second]), [tags for (text, _), tags in labels.items() if text == none]) == (
        expected,
        [[]],
    )


def test_two_tabs_and_correct_lose_nothing_and_an_undo_brings_a_replaced_fix_back(project, visit):
    first = visit(column="topic")
    second = visit(first.server)
    text = first.press(first.digit_of(TRUTH.get(first.text, "доставка")))
    fix = recorded(project)
    project.run(*verdicts(project, [ROWS[1][0], "urgency", "drop", ""]))
    other = second.digit_of(next(name for name in TOPICS if name not in (fix[0][3], GIVEN[text])))
    second.press(other)
    assert (
        f"Not saved. This row has changed in another tab or program: topic: fix {fix[0][3]}"
        in second["#failure"].text_content()
    )
    assert recorded(project)[:1] == fix
    assert second.press(other) == text
    assert "are replaced" in second["#status"].text_content()
    first.press("ArrowLeft")
    assert "another verdict since" in first["#failure"].text_content()
    second.press("Control+KeyZ")
    assert f"Undone. What it had before stands again: topic: fix {fix[0][3]}" in second["#status"].text_content()
    assert recorded(project) == [*fix, [ROWS[1][0], "urgency", "drop", ""]]


def test_a_stale_card_says_so_on_focus_and_the_same_verdict_again_has_nothing_to_undo(project, visit):
    first = visit(column="topic")
    second = visit(first.server)
    first.press("Space")
    second.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(second["#failure"]).to_contain_text("changed in another tab or program: topic: keep")
    second.press("Space", "Space")
    assert "recorded already" in second["#status"].text_content()
    assert second["#undo"].is_disabled()


def test_a_verdict_in_another_column_makes_no_card_stale(project, visit):
    tab = visit(column="topic")
    project.run(*verdicts(project, [tab.text, "urgency", "drop", ""]))
    tab.press("Space")
    assert [row[2] for row in recorded(project)] == ["drop", "keep"]


def test_a_failed_save_is_shown_and_the_row_stays(project, visit, monkeypatch):
    def refuse(change, path):
        raise PermissionError(13, "Permission denied", str(path))

    tab = visit()
    with monkeypatch.context() as patched:
        patched.setattr(files, "_patiently", refuse)
        text = tab.press("Enter")
    assert (tab.text, tab["#count"].text_content()[:2]) == (text, "0 ")
    assert "Not saved. " in tab["#failure"].text_content()
    assert "Close Excel" in tab["#failure"].text_content()
    tab.press("ArrowRight", "Space")
    assert ([row[2] for row in recorded(project)], tab["#failure"].is_visible()) == (["keep"], False)
    tab.server.shutdown()
    tab.server.server_close()
    assert tab.press("Space") == tab.text
    assert "Not saved. dubclf does not answer" in tab["#failure"].text_content()


def test_dropping_a_row_leaves_those_with_its_text_and_another_label_and_tells_of_several(project, visit):
    same = [
        ["Где чек?", topic, "низкая", group] for topic, group in [("оплата", "a"), ("оплата", "b"), ("возврат", "c")]
    ]
    project.write([*same, ["где чек", "оплата", "низкая", "d"], *ROWS]).run("train")
    tab = visit(lines="2", column="topic")
    tab.press("Shift+Delete")
    assert "several rows: 'Где чек?' (line 2, 3)" in tab["#status"].text_content()
    project.run("prepare")
    assert [labels_of(project, text) for text in ("Где чек?", "где чек")] == [["возврат"], ["оплата"]]


def test_a_damaged_inventory_is_told_and_the_verdict_is_saved(project, visit):
    tab = visit()
    (project / "data/inventory.json").write_text("<<<<<<<", encoding="utf-8")
    tab.press("Space")
    assert not tab["#failure"].is_visible()
    assert "inventory.json is damaged" in tab["#status"].text_content()
    assert [row[2] for row in recorded(project)] == ["keep"]


def test_the_texts_of_another_file_are_labelled_and_then_train(project, visit):
    (project / "log.txt").write_text("курьер срочно\nПОЗОВИТЕ ОПЕРАТОРА\n", encoding="utf-8")
    tab = visit(source=project / "log.txt")
    expect(tab["#drop"]).to_be_disabled()
    assert tab.press(tab.digit_of("возврат"), "ArrowRight") == "ПОЗОВИТЕ ОПЕРАТОРА"
    tab.press("Enter", "Enter")
    expect(tab["#end"]).to_be_visible()
    project.run("prepare")
    labels = {row["text"]: (row["label.topic"], row["label.urgency"]) for row in project.table()}
    assert labels["ПОЗОВИТЕ ОПЕРАТОРА"] == ("возврат", None)
    assert labels["курьер срочно"] == ("доставка", "высокая")


def test_a_class_started_in_a_sample_is_known_on_the_next_row_and_the_end_does_not_say_to_train(project, visit):
    tab = visit(sample=4, column="topic")
    tab.type("жалоба")
    tab.press("Enter", "Enter")
    tab.type("жал")
    tab.press("Enter")
    tab.press(tab.digit_of("жалоба"), "ArrowRight")
    assert "To score the model" in tab["#end"].text_content()
    assert project.text("data/checked/test.csv").count("жалоба") == 3


def test_a_class_that_is_split_off_gets_a_button_and_a_held_enter_starts_none(project, visit):
    tab = visit(class_name="оплата")
    tab.type("чекк")
    for _ in range(3):
        tab.page.keyboard.down("Enter")
    tab.page.keyboard.up("Enter")
    assert tab["#count"].text_content().startswith("0 ")
    tab.press("Backspace")
    tab.type("и")
    tab.press("Enter", "Enter")
    tab.press(tab.digit_of("чеки"))
    project.run("prepare")
    labels = [*(row["label.topic"] for row in project.table()), *held_out(project).values()]
    assert labels.count("чеки") == 2


def test_other_queues_counts_fall_and_rise_again_and_a_reload_keeps_the_queue(project, visit):
    def count(selector):
        return int(re.findall(r"\d+", tab[selector].first.text_content())[-1])

    tab = visit(pair=("доставка", "оплата"))
    of_its_class = f"#classes option:has-text('topic: {tab['#given'].text_content()}')"
    before = count("[data-kind=suspects]"), count(of_its_class)
    tab.press("Enter")
    assert (count("[data-kind=suspects]") + 1, count(of_its_class) + 1) == before
    tab.press("ArrowLeft")
    assert (count("[data-kind=suspects]"), count(of_its_class)) == before
    assert tab["#pairs"].bounding_box()["width"] > 180
    tab.open("[data-kind=unlabelled]")
    tab.page.reload()
    expect(tab["[data-kind=unlabelled]"]).to_have_class("tab current")


def test_keys_work_after_a_list_is_left_and_every_slash_only_opens_the_search(project, visit):
    tab = visit(class_name="оплата")
    queue = tab["#classes"].input_value()
    tab["#classes"].focus()
    assert tab.press("ArrowRight") != tab.text
    assert tab["#classes"].input_value() == queue
    session = tab.page.context.new_cdp_session(tab.page)
    for key, code in (("/", "NumpadDivide"), ("/", "Backslash"), (".", "Slash")):
        session.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "text": key, "code": code})
        expect(tab["#search"]).to_be_focused()
        assert tab["#search"].input_value() == ""
        tab.press("Escape")


def test_an_old_tab_gets_a_sentence_and_a_narrow_window_has_every_button(project, visit):
    tab = visit(language="ru")
    tab.page.set_viewport_size({"width": 340, "height": 620})
    box = tab["#undo"].bounding_box()
    assert box["x"] + box["width"] <= 340
    assert box["y"] + box["height"] <= 620
    old = tab.page.context.request.get(tab.server.url.replace(tab.server.key, "old"))
    assert old.text().startswith("Этот адрес устарел")


def test_an_own_example_goes_back_to_its_text_and_says_what_became_of_it(project, visit):
    tab = visit()
    tab.press("Space")
    tab.open("#own")
    tab.type("свой пример")
    tab.press("Enter", "ArrowLeft")
    assert tab["textarea"].input_value() == "свой пример"
    assert len(recorded(project)) == 1
    tab.press("Enter", "ArrowRight", "ArrowRight")
    assert "was not saved" in tab["#status"].text_content()
    text, topic, *_ = ROWS[1]
    tab.type(text)
    tab.press("Enter")
    tab.press(tab.digit_of(next(name for name in TOPICS if name != topic)))
    assert "under another label, which yours now replaces" in tab["#status"].text_content()


def test_a_frozen_models_pairs_have_named_halves_that_scroll_and_choices_in_order(tmp_path, monkeypatch, visit, bert):
    monkeypatch.chdir(tmp_path)
    number = dict(zip(TOPICS, ["-1", "0", "1"], strict=True))
    rows = [
        [text + " очень" * 400, urgency, number[topic]] for text, topic, urgency, _ in mislabelled(messages(), every=4)
    ]
    project = Project(tmp_path).write(rows, ["вопрос", "ответ", "topic"])
    project.set(data={"text": ["вопрос", "ответ"], "labels": "topic", "twin_similarity": 1}, best__stack=True)
    project.set(run=["frozen"], models={"frozen": {"kind": "frozen", "checkpoint": str(bert), "max_len": 16}}).run(
        "train"
    )

    def percentages(tab):
        return [int(share[:-1]) for share in tab[".choice small"].all_text_contents()]

    tab = visit()
    first, second = tab["#text p"].all()
    assert [half.get_attribute("data-name") for half in (first, second)] == ["вопрос", "ответ"]
    expect(second).to_be_in_viewport(ratio=1)
    tab.press("PageDown")
    assert first.evaluate("(half) => half.scrollTop") > 0
    assert tab[".choice kbd"].first.evaluate("(key) => getComputedStyle(key).borderTopWidth") == "1px"
    expect(tab["#similar li"]).to_have_count(3)
    for _ in range(8):
        assert percentages(tab) == sorted(percentages(tab), reverse=True)
        tab.press("ArrowRight")

    # A run has begun, so only the answers of the model in use are at hand.
    project.write([*rows, ["курьер", "срочно", "-1"]], ["вопрос", "ответ", "topic"]).run("prepare")
    during = visit()
    seen = [(percentages(during), during.press("ArrowRight"))[0] for _ in range(8)]
    assert all(shares == sorted(shares, reverse=True) for shares in seen)
    assert any(shares[1] > shares[2] for shares in seen)


def test_with_no_model_it_offers_the_described_classes_and_the_search_says_what_it_leaves_out(
    tmp_path, monkeypatch, visit
):
    monkeypatch.chdir(tmp_path)
    classes = {f"класс {letter}": f"<b>про {letter}</b>" for letter in "абвгдежз"}
    project = Project(tmp_path).write([[row[0]] for row in messages()], ["text"])
    project.set(data={"text": "text", "labels": "topic", "descriptions": {"topic": classes}})
    tab = visit()
    assert tab[".choice i"].all_text_contents() == list(classes.values())
    tab.type("клас")
    assert tab["#matches p"].text_content().startswith("And 2 more")
    tab.press("Escape")
    tab.type("свой")
    tab.press("Enter", "Enter", *"12" * 10)
    project.run("train")
    assert project.json("models/best/label_maps.json") == {"topic": ["класс а", "класс б", "свой"]}
