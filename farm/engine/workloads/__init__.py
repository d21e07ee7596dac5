"""The kinds of work: a test binary's cases, and models."""
