"""Makes one call that ends as its argument says, and prints that if the ending reached the caller.

Given a key as well, it calls with that, and then prints its color.
"""

import sys

import signalbox


class BrokenError(Exception):
    pass


ending = sys.argv[1]
error = {"mistake": KeyError(), "abort": KeyboardInterrupt(), "timeout": TimeoutError(), "error": BrokenError("hunter2")}.get(ending)
try:
    with signalbox.permit("pay", *sys.argv[2:], ignore=(LookupError,)):
        if error:
            raise error
    print("returns")
except BaseException as raised:
    print(ending if raised is error else raised)
if len(sys.argv) > 2:
    print(signalbox.color("pay", sys.argv[2]))
