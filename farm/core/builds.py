"""How a build is named: by its bundle's hash, and by the revision that `farm build` records."""

import re

WITH_CHANGES = " with changes"
"""It follows a commit, where some files differed from it."""
CONTENTS = "contents "
"""A hash of the files follows, where the source is not in git."""

BUNDLE_HASH = re.compile(r"[0-9a-f]{32}")


def commit_in(revision: str | None) -> str | None:
    """The part that git may know."""
    if not revision or revision.startswith(CONTENTS):
        return None
    return revision.removesuffix(WITH_CHANGES)


def is_committed(revision: str | None) -> bool:
    """Whether it names a commit, and no file differed from that."""
    return revision is not None and commit_in(revision) == revision
