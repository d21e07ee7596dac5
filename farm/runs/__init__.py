"""Where the engine meets the store: recording a run, and requests that start from a stored one."""
