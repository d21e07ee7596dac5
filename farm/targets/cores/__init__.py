"""Stacks without a debugger on the device: a core there, and gdb-multiarch on the host."""
