"""The `farm` program."""

import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn


def run() -> NoReturn:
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
