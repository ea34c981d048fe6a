"""`train.tidy`: capitals and look-alike letters change no answer, in any kind of model or its export."""

import pytest

import dubclf
from dubclf.portable.tidying import tidy
from exports import assert_same_probabilities, run_without_dubclf
from support import Project, fitted, messages

TEXTS = [row[0].capitalize() for row in messages(3, first=70)]
UNTIDY = [text.upper() for text in TEXTS[:6]] + [text.replace("с", "c").replace("а", "a") for text in TEXTS[6:]]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Гдe мoй зaкaз?", "Где мой заказ?"),
        ("ГДЕ МОЙ ЗАКАЗ? «ВЕРНИТЕ» ДЕНЬГИ! ЁЛКИ", "Где мой заказ? «Верните» деньги! Ёлки"),
        ("BEPHИTE ДEHЬГИ", "Верните деньги"),
        ("iPhone СЛОМАЛСЯ, ЗАКАЗ АБ-1234, НУЖЕН USB-КАБЕЛЬ", "iPhone сломался, заказ АБ-1234, нужен USB-кабель"),
        ("Заказ для ООО и ИП", None),
        ("витамин C, copy, Яндекс.Taxi, iPhoneом", None),
        ("WHERE IS MY ORDER", None),
        ("СТОП", "Стоп"),
        ("МВД", None),
        ("", None),
    ],
)
def test_only_look_alikes_and_shouting_are_changed(typed, expected):
    assert tidy(typed) == (expected or typed)
    assert tidy(tidy(typed)) == tidy(typed)


@pytest.fixture(scope="module")
def tidy_project(tmp_path_factory, bert):
    rows = [[text.upper() if number % 2 else text, *rest] for number, (text, *rest) in enumerate(messages())]
    project = Project(tmp_path_factory.mktemp("tidy")).write(rows).with_encoder(bert, epochs=2)
    project.set(run=["tfidf", "frozen", "small"], models__frozen={"kind": "frozen", "checkpoint": str(bert)})
    project.set(train__tidy=True, best__stack=True).run("train")
    return project


@pytest.mark.parametrize("name", ["tfidf", "frozen", "small", "best"])
def test_untidy_texts_get_the_tidy_ones_answers(tidy_project, name):
    model = dubclf.load(tidy_project / f"models/{name}")
    assert_same_probabilities(model.predict_proba(UNTIDY), model.predict_proba(TEXTS))


def test_it_trains_on_tidied_texts_and_shows_the_users_own(tidy_project):
    assert tidy_project.score("frozen") > 0.6
    [record] = tidy_project.run("predict", "КУРЬЕР СРОЧНО", "--explain", "--model", "models/tfidf").records
    assert record["text"] == "КУРЬЕР СРОЧНО"
    assert record["labels"]["topic"]["why"]["words"][0] == "КУРЬЕР"


def test_an_onnx_export_tidies_and_an_hf_one_says_that_it_does_not(tidy_project):
    tidy_project.run("export", "--format", "onnx", "--output", "out/onnx", "--model", "models/frozen")
    _, probabilities = run_without_dubclf(str(tidy_project / "out/onnx"), UNTIDY)
    assert_same_probabilities(probabilities, dubclf.load(tidy_project / "models/frozen").predict_proba(TEXTS))
    tidy_project.run("export", "--format", "hf", "--output", "out/hf", "--model", "models/small")
    assert "does not tidy" in tidy_project.text("out/hf/topic/README.md")


def test_it_is_off_unless_set_and_an_entry_may_override_it(project):
    project.fit("tfidf")
    plain = dubclf.load("models/tfidf")
    assert plain.predict_proba(UNTIDY[6:]) != plain.predict_proba(TEXTS[6:])
    assert not fitted(project.set(train__tidy=True, models__tfidf__tidy=False).fit("tfidf"))
    assert project.json("models/tfidf/dub_config.json")["format_version"] == 1
    assert fitted(project.set(models__tfidf={"kind": "linear"}).fit("tfidf"))
    assert project.json("models/tfidf/dub_config.json")["format_version"] == 3
