"""`farm serve`: the store and the devices, over HTTP."""
