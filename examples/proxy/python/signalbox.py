"""Permits from signalbox-proxy, for calls that are not HTTP. Copy this file.

It needs Python 3.9 and nothing else. If the sidecar is away, calls run unguarded.
"""

import contextlib
import http.client
import json
import logging
import os
import socket
from urllib.parse import quote, urlsplit

SIDECAR = urlsplit(os.environ.get("SIGNALBOX_PROXY_URL", "http://127.0.0.1:7480"))
# Seconds. The first use of a breaker may wait one for Redis.
PATIENCE = 2

_log = logging.getLogger("signalbox")
_last_trouble = None


class Rejected(Exception):
    """The breaker did not let the call run."""

    def __init__(self, problem):
        super().__init__(problem["detail"])
        self.cause = problem["cause"]
        self.retry_after = problem["retryAfterSeconds"]


@contextlib.contextmanager
def permit(breaker, key="", *, timeout=None, ignore=()):
    """Runs a block through a breaker or one of its keys, or raises Rejected.

    An exception from the block is a failure, unless it is of a class in `ignore`:
    list there those that are your own mistakes. `timeout` tells the breaker how many
    seconds the block allows itself, and does not enforce that.
    """
    answer = _ask("POST", "/permits", {"breaker": breaker, "key": key, "timeoutSeconds": timeout})
    if answer.get("code") == "Rejected":
        raise Rejected(answer)
    report = {"outcome": "ignored"}  # such as a KeyboardInterrupt
    try:
        yield
        report = {"outcome": "success"}
    except Exception as error:
        if not isinstance(error, (Rejected, ignore)):
            timed_out = isinstance(error, (TimeoutError, socket.timeout))
            # Only its class is sent, since its text may hold a secret.
            report = {"outcome": "timeout" if timed_out else "failure", "class": ascii(type(error).__name__)[1:-1][:64]}
        raise
    finally:
        if "id" in answer:
            _ask("POST", "/permits/" + answer["id"], report)


def color(breaker, key=""):
    """Returns "Green", "Yellow" or "Red", or None if the sidecar is away."""
    return _ask("GET", f"/breakers/{quote(breaker)}?key={quote(key)}").get("color")


def _ask(method, path, body=None):
    """Returns the sidecar's answer, or {}. It logs a trouble once, and not for every call."""
    global _last_trouble
    try:
        with contextlib.closing(http.client.HTTPConnection(SIDECAR.netloc, timeout=PATIENCE)) as connection:
            connection.request(method, "/_signalbox/v1" + path, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer = json.loads(response.read() or "{}")
            trouble = answer["detail"] if response.getheader("Signalbox-Error") else None
    except (OSError, ValueError, http.client.HTTPException) as error:
        answer, trouble = {}, repr(error)
    if trouble and trouble != _last_trouble:
        _log.warning("signalbox-proxy is not guarding calls: %s", trouble)
    _last_trouble = trouble
    return answer
