"""`farm worker`: running a share of each run on the devices near one lab host."""
