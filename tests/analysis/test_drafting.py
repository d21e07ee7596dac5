from hypothesis import given
from hypothesis import strategies as st

from farm.analysis.diagnosis import diagnose
from farm.analysis.drafting import draft_expectations
from farm.config.criteria import read_expectations
from farm.core.cells import Cell
from farm.core.criteria import NO_CRITERIA, Criteria
from farm.core.results import Outcome
from farm.reports.known import as_yaml
from tests.builders import a_case, a_result, a_run

CELLS = [Cell(target, tflite, "CpuRef") for target in ("pc", "no") for tflite in ("2.1", "2.10")]
OUTCOMES = st.sampled_from([Outcome.PASSED, Outcome.FAILED, Outcome.TIMEOUT])


@given(names=st.lists(st.text(), min_size=1, max_size=3), data=st.data())
def test_drafts_read_back_and_excuse_exactly_the_failures(tmp_path_factory, names, data):
    cases = [a_case(f"{name}#{number}", suite=name) for number, name in enumerate(names)]
    results = [
        a_result(case, data.draw(OUTCOMES), cell, output=case.name)
        for case in cases
        for cell in CELLS
    ]
    run = a_run(*(diagnose(result, NO_CRITERIA) for result in results))
    file = tmp_path_factory.getbasetemp() / "known.yaml"
    file.write_text(as_yaml(draft_expectations(run)))
    criteria = Criteria(expectations=read_expectations(file))
    for result in results:
        assert diagnose(result, criteria).flags == ("expected",) * result.outcome.is_failure
