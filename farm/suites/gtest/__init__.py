"""GoogleTest, through its console output, which alone is written as it goes."""

from collections.abc import Sequence

from farm.core.cells import Case
from farm.suites.framework import NO_FILTER, Listing, SubcaseFilter
from farm.suites.gtest.listing import read_listing
from farm.suites.gtest.report import Report
from farm.suites.gtest.stream import Stream


class GoogleTest:
    marks = (b"gtest_list_tests", b"_ZN7testing8internal23MakeAndRegisterTestInfo")
    listing_end = None

    def next_listing(self, outputs: Sequence[bytes]) -> Sequence[str] | None:
        return None if outputs else ("--gtest_list_tests", "--gtest_filter=*")

    def read_listing(self, binary: str, outputs: Sequence[bytes]) -> Listing | None:
        return read_listing(binary, outputs[0])

    def stream(
        self, listing: Listing, cases: Sequence[Case], subcases: SubcaseFilter = NO_FILTER
    ) -> Stream:
        return Stream(cases)

    def report(
        self, listing: Listing, case: Case, file: str, subcases: SubcaseFilter = NO_FILTER
    ) -> tuple[str, Report]:
        return f"--gtest_output=xml:{file}", Report(case)
