"""Test frameworks: listing, selecting and reading a stream of results. Nothing here does I/O."""
