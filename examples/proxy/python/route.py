"""An HTTP call through the route `payments`. Only the base URL has changed."""

import os
import urllib.error
import urllib.request

PAYMENTS = os.environ.get("PAYMENTS_URL", "http://127.0.0.1:7480/payments")

try:
    with urllib.request.urlopen(PAYMENTS + "/v1/charges", timeout=10) as response:
        print("ok:", response.read().decode())
except urllib.error.HTTPError as error:
    if cause := error.headers["Signalbox-Rejected"]:
        print(f"rejected: {cause}, try again in {error.headers['Retry-After']} s")
    else:
        print("failed:", error.code)
