"""What keeps a stack from being taken."""


class NoStack(Exception):
    """Its text completes "No stack: ...". It is no Fault, since it costs no verdict."""
