"""doctest 2.4.0 to 2.5, through its XML reporter, which alone writes as it goes."""

from collections.abc import Sequence

from farm.core.cells import Case
from farm.suites.doctest.listing import LIST, LIST_WITH_SKIPPED, may_skip_some, read_listing
from farm.suites.doctest.selecting import select
from farm.suites.doctest.stream import Stream
from farm.suites.framework import NO_FILTER, Listing, Query, SubcaseFilter, Variables


class Doctest:
    marks = (b"[doctest] ", b"_ZN7doctest6detail7regTest")
    listing_end = b"</doctest>"

    def next_listing(self, outputs: Sequence[bytes], file: str) -> Query | None:
        if not outputs:
            return Query(LIST_WITH_SKIPPED)
        return Query(LIST) if len(outputs) == 1 and may_skip_some(outputs[0]) else None

    def read_listing(self, binary: str, outputs: Sequence[bytes]) -> Listing | None:
        return read_listing(binary, listed=outputs[-1], listed_with_skipped=outputs[0])

    def variables(self, listing: Listing, first: Case) -> Variables:
        return ()

    def stream(
        self, listing: Listing, cases: Sequence[Case], subcases: SubcaseFilter = NO_FILTER
    ) -> Stream:
        return Stream(select(listing, cases), subcases)

    def report(
        self, listing: Listing, case: Case, file: str, subcases: SubcaseFilter = NO_FILTER
    ) -> tuple[str, Stream]:
        return f"--dt-out={file}", Stream(select(listing, [case]), subcases, trusted=True)
