import json
import mimetypes
import socket
import sys
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from workbench_sites import HOST, RULES, running

from weaklabel.cli import main

PROMPT = '[[prompt]]\nname = "judge"\nmodel = "m"\ntemplate = "{text}"\n'


def test_every_route_needs_the_token_the_host_and_the_origin(site):
    site = site()
    token, routes = site.workbench.gate.token, list(site.workbench.app.url_map.iter_rules())
    for route in routes:
        path = route.build({name: "main.js" if name == "filename" else 0 for name in route.arguments})[1]
        path += f"?token={token}" * (path == "/")
        for method in route.methods:
            refused = [(f"http://{HOST}{path.replace(token, wrong)}", {}) for wrong in ("", token[:-1], "\u00e9")] + [
                (f"http://{HOST}{path}", {"Host": host})
                for host in ("evil.example:8765", "127.0.0.1:1", "localhost:8765")
            ]
            refused += [(f"http://{HOST}{path}", {"Origin": origin}) for origin in ("null", "http://127.0.0.1:1")]
            for address, headers in refused:
                response = site.client.open(address, method=method, headers=headers)
                assert (response.status_code, token in response.text) == (403, False), (address, headers)
    page = site.client.get(site.workbench.gate.address)
    assert (page.status_code, len(routes) > 15) == (200, True)
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]


def test_the_address_that_a_browser_is_started_with_works_once(site):
    site = site()
    address = site.workbench.gate.address_for_once()
    assert site.workbench.gate.token not in address
    assert site.client.get(address).location == site.workbench.gate.address
    assert site.client.get(address).status_code == 403


def test_only_the_exports_and_the_pages_own_files_are_served(site):
    site = site()
    site.label(0, "spam")
    for path in ("export/gold.csv", "export/..%2Frules.toml", "../static/../server.py", "../static/%2e%2e/server.py"):
        assert site.client.get(site.base + path).status_code == 404


@pytest.mark.parametrize(
    "source",
    [
        *(
            f"[[rule]]\nname = 'r'\nlabel = 'ham'\n{key}"
            for key in (
                "dictionary = '../secret.txt'",
                "' Dictionary ' = ' ../secret.txt '",
                "dictionary = 'OUTSIDE/secret.txt'",
                "dictionary = 'link.txt'",
                "dictionary = 'up/secret.txt'",
                "dictionary = '../missing.txt'",
                'dictionary = "a\\u0000"',
                "regex = 'a'\nunless = [{ also = { dictionary = '../secret.txt' } }]",
            )
        ),
        "[[pair_lookup]]\nname = 'r'\nlabel = 'ham'\ncolumns = ['text', 'text']\npairs = '../secret.txt'",
        "[[similar]]\nname = 'r'\nto = { ham = 'a', spam = 'b' }\nmodel = '..'",
        "[[HuggingFace]]\nname = 'r'\nmodel = '..'",
        "[[zero_shot]]\nname = 'r'\nmodel = '..'",
        PROMPT.replace("judge", "r"),
        PROMPT.replace("judge", "r") + "base_url = 'SERVER/other'",
        PROMPT.replace("judge", "r") + "base_url = 'SERVER'\napi_key_env = 'HOME'",
    ],
)
def test_the_page_reaches_no_file_model_or_server_that_the_file_did_not(site, server, tmp_path, source):
    Path("secret.txt").write_text("hidden\tword\n")
    Path("in").mkdir()
    Path("in/link.txt").symlink_to("../secret.txt")
    Path("in/up").symlink_to("..")
    rules = f"{RULES}{PROMPT}base_url = '{server.url}'\n"
    site, source = (
        site(rules, name="in/rules.toml"),
        source.replace("OUTSIDE", str(tmp_path)).replace("SERVER", server.url),
    )
    whole = site.call("GET", "file") | {"text": rules + source}
    for method, path, body in [
        ("POST", "rows", {"draft": {"text": source}}),
        ("PUT", "source", {"text": source}),
        ("PUT", "file", whole),
    ]:
        assert "in an editor" in site.call(method, path, body, 400)["error"]
    assert (site.path.read_text(), server.requests) == (rules, [])


def test_describing_the_classes_loads_no_model_unless_the_command_allows_it(site):
    change = {"before": ["ham", "spam"], "after": ["ham", "spam"], "descriptions": {"ham": "Praise"}}
    assert "in an editor" in site().call("PUT", "classes", change, 400)["error"]


def test_scripts_are_served_as_scripts_whatever_the_system_takes_them_for(site, monkeypatch):
    site = site()
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_, **__: ("text/plain", None))
    types = [
        site.client.get(site.base.replace("/api/", f"/static/{name}")).mimetype for name in ("main.js", "parts.css")
    ]
    assert types == ["text/javascript", "text/css"]


def test_what_the_file_already_reads_stays_editable(site):
    Path("in").mkdir()
    for path in ("outside.txt", "in/inside.txt"):
        Path(path).write_text("free\n")
    site = site(RULES.replace('keywords = ["free"]', 'dictionary = "../outside.txt"'), name="in/rules.toml")
    site.call("PUT", "source", site.draft("free", unless="song"))
    site.call("PUT", "source", {"text": "[[rule]]\nname = 'r'\nlabel = 'ham'\ndictionary = 'inside.txt'"})
    assert [source["rows"] for source in site.overview()["sources"]] == [10, 15, 15]


@pytest.mark.slow
def test_a_real_workbench_listens_on_loopback_and_what_it_confirmed_survives_a_kill(site, tmp_path):
    site().close()
    with running("data.csv", "--rules", "rules.toml", cwd=tmp_path) as (process, address):
        url = urlsplit(address)
        assert url.hostname == "127.0.0.1"
        if (table := Path("/proc/net/tcp")).exists():
            own = {line.split()[1] for line in table.read_text().splitlines() if line.split()[3] == "0A"}
            assert {each for each in own if each.endswith(f":{url.port:04X}")} == {f"0100007F:{url.port:04X}"}

        def call(method, path, body=None):
            address = f"http://{url.netloc}/{url.query.removeprefix('token=')}/api/{path}"
            request = urllib.request.Request(address, body and json.dumps(body).encode(), method=method)
            request.add_header("Content-Type", "application/json")
            return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))

        while not call("GET", "state")["revision"]:
            pass
        call("PUT", "source", {"text": "[[rule]]\nname = 'r'\nlabel = 'ham'\nregex = 'here'"})
        for row in range(5):
            call("PUT", f"gold/{row}", {"labels": [[["ham", "spam"][row % 2], 0, 0]], "before": None})
        process.kill()
        process.stdout.read()  # ends once no process of the workbench is left to write
    again = site(None)
    assert [source["name"] for source in again.overview()["sources"]] == ["free", "music", "r"]
    assert [row["gold"][0][0] for row in again.rows(only="gold")["rows"]] == ["ham", "spam", "ham", "spam", "ham"]
    again.label(5, "spam")  # the lock went with the process


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--rules", "absent/rules.toml"], "folder that exists"),
        (["--rules", "absent.py"], "name a .toml file"),
        (["--score", "truht"], "Did you mean 'truth'"),
        (["--score", "truth", "--gold", "Truth"], "same column"),
        (["--port", "TAKEN"], "Choose another --port"),
        (["EXTRA"], 'pip install ".[workbench]"'),
    ],
)
def test_the_command_refuses_with_the_cause(tmp_path, monkeypatch, capsys, more, cause):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text("text,truth\na,ham\n")
    if more == ["EXTRA"]:
        monkeypatch.setitem(sys.modules, "waitress", None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        more = [word.replace("TAKEN", str(taken.getsockname()[1])) for word in more if word != "EXTRA"]
        rules = [] if "--rules" in more else ["--rules", "rules.toml"]
        with pytest.raises(SystemExit):
            main(["workbench", "data.csv", *rules, "--no-browser", *more])
    assert cause in capsys.readouterr().err
