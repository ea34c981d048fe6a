"""The review page's server, with no browser: whom it answers, and what outlasts it."""

import http.client
import json
import os
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from dubclf.support.lock import project_lock
from test_daily import recorded
from test_page import project, serving, trained_for_page  # noqa: F401

KEEP = {"queue": 0, "index": 0, "verdict": "keep"}


def post(url, body, **headers):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc)
    connection.request("GET" if body is None else "POST", address.path, body and json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_a_request_without_the_key_or_from_another_site_is_refused(project):  # noqa: F811
    with serving() as server:
        assert server.server_address[0] == "127.0.0.1"
        bare = server.url.replace(f"{server.key}/", "")
        for route, body in [("", None), ("page.js", None), ("judge", KEEP)]:
            assert post(bare + route, body)[0] == post(f"{bare}x{server.key}/{route}", body)[0] == 403
            assert post(server.url + route, body, Host="other.example")[0] == 403
            assert post(server.url + route, body, Origin="http://other.example")[0] == 403
            assert post(server.url + route, body, Origin="null")[0] == 403
        assert not (project / "data/checked/corrections.csv").exists()
        assert post(server.url + "../params.yaml", None)[0] == 404
        assert post(server.url + "judge", KEEP | {"verdict": "maybe"})[0] == 400
        assert post(server.url + "judge", KEEP | {"index": -1})[0] == 409
        assert post(server.url + "judge", KEEP | {"verdict": "fix", "classes": ["иное"]})[0] == 409
        with project_lock():
            assert post(server.url + "judge", KEEP, Origin=bare.rstrip("/"))[0] == 200
        assert "cannot be used" in project.refuse("review", "--web", "--port", server.server_address[1])


def test_the_page_names_repro_only_where_dvc_has_been_run(project):  # noqa: F811
    (project / ".dvc").mkdir()
    with serving() as server:
        assert server.next_command == "dubclf train"
    (project / "dvc.lock").touch()
    with serving() as server:
        assert server.next_command == "dubclf repro"


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_command_prints_its_address_and_a_verdict_outlasts_a_kill(project, is_killed):  # noqa: F811
    program = "import webbrowser, dubclf.cli; webbrowser.open = id; dubclf.cli.main(['review', '--web'])"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "env": os.environ}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        try:
            url = process.stdout.readline().strip()
            assert post(url + "judge", KEEP)[0] == 200
            if not is_killed:
                connection = http.client.HTTPConnection(urlsplit(url).netloc)
                connection.request("POST", urlsplit(url).path + "finish", "{}")
                assert (
                    "Verdicts recorded: 1. To train on them, run `dubclf train`" in process.communicate(timeout=30)[1]
                )
        finally:
            process.kill()
    assert [row[2] for row in recorded(project)] == ["keep"]
