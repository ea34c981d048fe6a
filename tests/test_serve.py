"""`dubclf serve` as a real process on loopback."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from support import messages


@pytest.fixture
def call(trained):
    trained.set(run=["tfidf"]).run("stage", "best")
    with subprocess.Popen(
        [sys.executable, "-m", "dubclf", "serve", "--port", "0"], stdout=subprocess.PIPE, encoding="utf-8"
    ) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")

            def request(path, body=None):
                connection = HTTPConnection(address.removeprefix("http://"), timeout=60)
                content = json.dumps(body) if isinstance(body, dict) else body
                connection.request(
                    "GET" if body is None else "POST", path, content, {"Content-Type": "application/json"}
                )
                response = connection.getresponse()
                text = response.read().decode("utf-8")
                connection.close()
                return response.status, json.loads(text) if text.startswith("{") else text

            yield request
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
