"""A stand-in for an OpenAI-compatible chat server, on the loopback address."""

import json
import math
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-test-0123456789abcdef"


def completion(text, tokens=None, refusal=None, finish="stop"):
    """``tokens`` holds each written token with the probabilities of those that might have been."""

    def entry(token, chance):
        return {"token": token, "logprob": math.log(chance), "bytes": None}

    content = [
        entry(token, options[token]) | {"top_logprobs": [entry(*option) for option in options.items()]}
        for token, options in tokens or ()
    ]
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": text, "refusal": refusal},
        "logprobs": {"content": content} if tokens else None,
    }
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
    return 200, {"id": "1", "object": "chat.completion", "created": 0, "choices": [choice], "usage": usage}, {}


def error(status, message="", code=None, wait=0.001):
    return status, {"error": {"message": message, "code": code}}, {"Retry-After": str(wait)}


def by_keywords(text):
    return "**Spam.**" if any(word in text.lower() for word in ("free", "subscribe", "check", "http", "win")) else "ham"


class ChatServer(ThreadingHTTPServer):
    """``answer`` turns the last message into a reply's text, or into a status, a body and headers."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.requests, self.lock = by_keywords, [], threading.Lock()
        self.headers = []
        self.busy = self.most_busy = 0

    @property
    def asked(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def handle_error(self, request, client_address):
        """A client that timed out or was killed has hung up."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request | {"key": self.headers["Authorization"], "time": time.monotonic()})
            server.headers.append(dict(self.headers))
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        answer = server.answer(request["messages"][-1]["content"])
        status, body, headers = answer if isinstance(answer, tuple) else completion(answer)
        with server.lock:
            server.busy -= 1
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture(name="server")
def chat_server(monkeypatch, tmp_path_factory):
    """A running server, which is also the client's default, and an empty folder as the user's cache."""
    pytest.importorskip("openai")
    with ChatServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
