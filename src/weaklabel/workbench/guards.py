"""Who may talk to the workbench: only a browser on this machine that has the token, from the page itself."""

import secrets

from flask import Flask, Response, abort, redirect, request
from flask.typing import ResponseReturnValue

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    """The page's own requests carry the token in their path. A cookie would be sent to every port of the machine."""

    def __init__(self, host: str) -> None:
        self.host, self.token = host, secrets.token_urlsafe(24)
        self._tickets: set[str] = set()

    @property
    def address(self) -> str:
        return f"http://{self.host}/?token={self.token}"

    def address_for_once(self) -> str:
        """For starting a browser, whose arguments other users of the machine can read."""
        ticket = secrets.token_urlsafe(24)
        self._tickets.add(ticket)
        return f"http://{self.host}/?ticket={ticket}"

    def guard(self, app: Flask) -> None:
        app.before_request(self._check)
        app.after_request(_with_headers)

    def _check(self) -> ResponseReturnValue | None:
        own = f"http://{self.host}"
        if request.headers.get("Host") != self.host or request.headers.get("Origin", own) != own:
            abort(403, "Open the address that the workbench printed, exactly as it stands.")
        ticket = request.args.get("ticket", "")
        if ticket in self._tickets:
            self._tickets.remove(ticket)
            return redirect(self.address)
        given = request.args.get("token", "") if request.path == "/" else request.path.split("/")[1]
        if not secrets.compare_digest(given.encode(errors="replace"), self.token.encode()):
            abort(403, "Open the address that the workbench printed, with its token. Each start has a new one.")
        return None


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
