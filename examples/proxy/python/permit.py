"""A call that is not HTTP, through the breaker `mail`: it reads a mail server's greeting.

    python3 permit.py HOST PORT
"""

import socket
import sys

import signalbox

try:
    with signalbox.permit("mail", timeout=10):
        with socket.create_connection((sys.argv[1], sys.argv[2]), timeout=10) as connection:
            greeting = connection.makefile().readline().strip()
        if not greeting.startswith("220"):
            raise ConnectionError(greeting)
    print("ok:", greeting)
except signalbox.Rejected as rejection:
    print(f"rejected: {rejection.cause}, try again in {rejection.retry_after} s")
except OSError as error:
    print("failed:", error)
print("mail is", signalbox.color("mail") or "unknown")
