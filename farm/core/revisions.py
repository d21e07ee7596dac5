"""How `farm build` words a revision that is not simply a commit."""

WITH_CHANGES = " with changes"
"""It follows a commit, where some files differed from it."""
CONTENTS = "contents "
"""A hash of the files follows, where the source is not in git."""


def commit_in(revision: str | None) -> str | None:
    """The part that git may know."""
    if not revision or revision.startswith(CONTENTS):
        return None
    return revision.removesuffix(WITH_CHANGES)
