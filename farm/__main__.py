"""The `farm` program."""

import gc
import os
import signal
import sys
from contextlib import suppress

TYPE_CHECKING = False  # Ctrl-C gives a traceback until `run` starts, and `typing` is slow to load.
if TYPE_CHECKING:
    from typing import NoReturn


def run() -> "NoReturn":
    for number in (signal.SIGINT, signal.SIGTERM):  # Outside `main` there is nothing to clean up.
        signal.signal(number, lambda got, _: os._exit(128 + got))
    # Imports make many objects that last. Looking them over for cycles took a fifth of a short run.
    gc.set_threshold(300_000)
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed, and its number must not go to the store.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r+"))
    from farm.cli import main

    status = main()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # All is stored and closed. Taking the modules apart would cost as much again.


if __name__ == "__main__":
    run()
