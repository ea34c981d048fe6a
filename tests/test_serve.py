"""`dubclf serve` as a real process on loopback."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from http.client import HTTPConnection

import pytest

from support import messages


@pytest.fixture
def call(trained, request):
    trained.set(run=["tfidf"]).run("stage", "best")
    with subprocess.Popen(
        [sys.executable, "-m", "dubclf", "serve", "--port", "0", *getattr(request, "param", [])],
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")

            def ask(path, body=None):
                connection = HTTPConnection(address.removeprefix("http://"), timeout=60)
                content = json.dumps(body) if isinstance(body, dict) else body
                connection.request(
                    "GET" if body is None else "POST", path, content, {"Content-Type": "application/json"}
                )
                response = connection.getresponse()
                text = response.read().decode("utf-8")
                connection.close()
                return response.status, json.loads(text) if text.startswith("{") else text

            yield ask
        finally:
            server.terminate()


def test_answers_limits_and_the_api_page(trained, call):
    status, body = call("/predict", {"texts": ["курьер срочно", ""]})
    assert (status, body["predictions"]) == (200, trained.run("predict", "курьер срочно", "").records)
    assert call("/health")[1]["data_digest"] == trained.json("data/processed/manifest.json")["digest"]
    assert "/predict" in call("/openapi.json")[1]["paths"]
    assert "https://" not in call("/docs")[1]
    for body, status, words in [
        ({"texts": ["да"] * 257}, 413, "256 texts"),
        ({"texts": ["x" * 1_050_000]}, 413, "1 MB"),
        (iter([b" " * 550_000] * 2), 413, "1 MB"),
        ({"text": "да"}, 422, '{"texts"'),
        (b"{", 422, "JSON"),
        ({"texts": [["два", "текста"]]}, 422, "as a string"),
    ]:
        found, answer = call("/predict", body)
        assert (found, words in answer["detail"]) == (status, True)
    assert call("/predict", {"texts": [1] * 300_000})[0] == 413
    malformed = [
        b"",
        b"\xff\xfe\xfd",
        b"[" * 100_000,
        b"null",
        b'{"texts": [' + b"9" * 5000 + b"]}",
        b'{"texts": [NaN]}',
    ]
    malformed += [{"texts": value} for value in (["\ud83d"], "да", [None], [[1] * 100_000], [{"a": 1}], [["a"]])]
    malformed += [dict.fromkeys(map(str, range(50_000)), 0) | {"texts": []}]
    assert [call("/predict", body)[0] for body in malformed] == [422] * len(malformed)


def test_a_new_best_model_is_taken_up_without_a_failed_request(trained, call):
    assert call("/health")[0] == 200
    deadline = time.monotonic() + 90

    def ask_until_it_changes(text):
        labels = []
        while time.monotonic() < deadline and not (labels and labels[-1].isupper()):
            status, body = call("/predict", {"texts": [text]})
            assert status == 200
            labels.append(body["predictions"][0]["labels"]["topic"]["label"])
            time.sleep(0.02)
        return sorted(set(labels))

    with ThreadPoolExecutor(3) as pool:
        asked = pool.map(ask_until_it_changes, ["курьер", "карта", "брак"])
        trained.write([[text, topic.upper(), *rest] for text, topic, *rest in messages()]).fit("tfidf")
        trained.run("stage", "best")
        assert list(asked) == [["ДОСТАВКА", "доставка"], ["ОПЛАТА", "оплата"], ["ВОЗВРАТ", "возврат"]]


@pytest.mark.parametrize(
    ("call", "keys"), [([], ["words"]), (["--show-rows"], ["words", "similar"])], indirect=["call"]
)
def test_a_request_may_ask_for_more_and_sees_training_rows_only_if_the_server_allows(trained, call, keys):
    texts = ["курьер срочно", "щщщ", ""]
    assert list(call("/predict", {"texts": texts})[1]) == ["model", "data_digest", "predictions"]
    _, body = call("/predict", {"texts": texts, "min_accuracy": 0.9, "top": 2, "explain": True})
    expected = trained.run("predict", "--min-accuracy", 0.9, "--explain", *texts).records
    tops = [record["labels"]["topic"]["top"] for record in body["predictions"]]
    assert ([len(top) for top in tops], tops[0][0]["label"]) == ([2, 2, 0], "доставка")
    for served, record in zip(body["predictions"], expected, strict=True):
        for name, answer in record["labels"].items():
            served["labels"][name].pop("top")
            assert served["labels"][name] == answer | {"why": {key: answer["why"][key] for key in keys}}

    _, body = call("/predict", {"texts": texts, "min_accuracy": 1})
    assert ("out of reach" in body["warnings"][0], body["predictions"][0]["labels"]["topic"]["label"]) == (True, None)
    assert call("/predict", {"texts": ["да"] * 17, "explain": True})[0] == 413
    for option in ({"top": 0}, {"top": 101}, {"top": "2"}, {"min_accuracy": 95}, {"explain": 1}, {"show_rows": True}):
        assert call("/predict", {"texts": texts} | option)[0] == 422


@pytest.mark.parametrize("call", [["--log", "out/log.jsonl"]], indirect=True)
def test_the_log_has_each_text_and_a_log_that_cannot_be_written_fails_no_request(trained, call):
    log = trained / "out/log.jsonl"
    _, reply = call("/predict", {"texts": ["КУРЬЕР\nсрочно", "чек"]})
    records = [json.loads(line) for line in log.read_bytes().splitlines()]
    assert [{key: record[key] for key in ("text", "labels")} for record in records] == reply["predictions"]
    assert records[0]["model"] == reply["model"]
    assert datetime.fromisoformat(records[0]["time"]).tzinfo

    log.unlink()
    log.mkdir()
    assert call("/predict", {"texts": ["чек"]})[0] == 200
    log.rmdir()
    log.write_bytes(b'{"text": "cut')
    call("/predict", {"texts": ["брак"]})
    assert json.loads(log.read_bytes().splitlines()[1])["text"] == "брак"


def test_the_log_is_none_of_the_projects_own_files(trained):
    assert "never written" in trained.refuse("serve", "--log", "data/checked/log.jsonl")
    assert "name it" in trained.refuse("serve", "--log", "log.csv")
