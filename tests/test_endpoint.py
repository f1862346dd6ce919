"""The manual's endpoint answers requests, on the loopback address."""

import json
import re
import threading
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from wsgiref.simple_server import make_server

PAGE = Path(__file__).parents[1] / "docs" / "serving.md"


def test_the_endpoint_answers_and_refuses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitting, endpoint = re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.S | re.M)
    exec(fitting, fitted := {})
    exec(endpoint, served := {})
    row = {"area": 100, "side": "south"}

    with make_server("127.0.0.1", 0, served["app"]) as server:

        def post(body):
            thread = threading.Thread(target=server.handle_request, daemon=True)
            thread.start()
            with closing(HTTPConnection("127.0.0.1", server.server_port, timeout=60)) as client:
                client.request("POST", "/", body)
                response = client.getresponse()
                answer = response.status, json.load(response)
            thread.join()
            return answer

        for rows in (row, [row, row | {"area": 50.5}]):
            expected = fitted["model"].predict(rows).tolist()
            assert post(json.dumps(rows)) == (200, {"prediction": expected})
        for body, cause in [
            ('{"area": 100}', "lacks the column 'side'"),
            ('{"area": [1], "side": "south"}', "'area' holds a list"),
            ("{", "Expecting"),
            ("[]", "empty|2D"),
            ("null", "2D"),
        ]:
            status, answer = post(body)
            assert status == 400
            assert re.search(cause, answer["error"])
