"""doctest 2.4.0 to 2.5, through its XML reporter, which alone writes as it goes."""

from farm.suites.doctest.listing import LIST, LIST_WITH_SKIPPED, Listing, read_listing
from farm.suites.doctest.selecting import Invocation, select
from farm.suites.doctest.stream import Conclusion, Stream

__all__ = [
    "LIST",
    "LIST_WITH_SKIPPED",
    "Conclusion",
    "Invocation",
    "Listing",
    "Stream",
    "read_listing",
    "select",
]
