"""A pod in Python. It calls the service 100 times a second, through the proxy at its argument."""

import http.client
import sys
import time

proxy = http.client.HTTPConnection(sys.argv[1], timeout=10)
while True:
    began = time.monotonic()
    proxy.request("GET", "/payments/charge")
    response = proxy.getresponse()
    response.read()
    if response.getheader("Signalbox-Rejected"):
        print("call spared")
    time.sleep(max(0, began + 0.01 - time.monotonic()))
