"""The `farm` program."""

import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn


def run() -> NoReturn:
    # Imports make many objects that last. Looking them over for cycles took a fifth of a short run.
    gc.set_threshold(300_000)
    from farm.cli import main

    status = main()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # All is stored and closed. Taking the modules apart would cost as much again.


if __name__ == "__main__":
    run()
