"""GoogleTest, through its console output, which alone is written as it goes."""

from collections.abc import Sequence

from farm.core.cells import Case
from farm.suites.framework import NO_FILTER, Listing, Query, SubcaseFilter, Variables
from farm.suites.gtest.listing import next_listing, read_listing, shard
from farm.suites.gtest.report import Report
from farm.suites.gtest.stream import Stream


class GoogleTest:
    marks = (b"gtest_list_tests", b"_ZN7testing8internal23MakeAndRegisterTestInfo")
    listing_end = None

    def next_listing(self, outputs: Sequence[bytes], file: str) -> Query | None:
        return next_listing(outputs, file)

    def read_listing(self, binary: str, outputs: Sequence[bytes]) -> Listing | None:
        return read_listing(binary, outputs)

    def variables(self, listing: Listing, first: Case) -> Variables:
        """Where `main` sets the filter, a shard of one case is the only way left to select it."""
        if not listing.ignores_filter:
            return ()
        return shard(listing.positions[first] - 1, len(listing.runnable))

    def stream(
        self, listing: Listing, cases: Sequence[Case], subcases: SubcaseFilter = NO_FILTER
    ) -> Stream:
        return Stream(cases, by_shard=listing.ignores_filter)

    def report(
        self, listing: Listing, case: Case, file: str, subcases: SubcaseFilter = NO_FILTER
    ) -> tuple[str, Report]:
        return f"--gtest_output=xml:{file}", Report(case)
