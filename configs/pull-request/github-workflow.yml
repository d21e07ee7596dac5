# Copy it to .github/workflows/. It needs a runner in the lab that has farm and gh on its PATH, and
# the nightly workflow, whose latest run is the baseline.

name: Delegate gate

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: farm-gate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  farm:
    # A pull request's code runs on the lab's host and its devices, so one from a fork is refused.
    # The refusal is a failing step, since GitHub counts a skipped job as a passed check.
    runs-on: self-hosted
    timeout-minutes: 140
    env:
      FARM_STATE: ~/farm-state # The same as the nightly workflow's.
      PULL_REQUEST: ${{ github.event.pull_request.number }}
      REVISION: ${{ github.event.pull_request.head.sha }}
    steps:
      - name: Refuse a fork
        if: github.event.pull_request.head.repo.full_name != github.repository
        run: |
          echo "The lab runs only branches of this repository."
          exit 1
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Gate
        id: gate
        run: >-
          farm run --build --baseline nightly --label "pr-$PULL_REQUEST" --revision "$REVISION"
          --fail-on slower,less_delegated --deadline 2h --wait 1h
          --markdown reports/gate.md --html reports/gate.html
      - name: Comment
        if: ${{ !cancelled() && steps.gate.outcome != 'skipped' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir -p reports
          test -s reports/gate.md || echo "# Gate undecided: see the job's log" >reports/gate.md
          cat reports/gate.md >>"$GITHUB_STEP_SUMMARY"
          gh pr comment "$PULL_REQUEST" --body-file reports/gate.md
      - if: ${{ !cancelled() && steps.gate.outcome != 'skipped' }}
        uses: actions/upload-artifact@v4
        with:
          name: reports
          path: reports/
