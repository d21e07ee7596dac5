# Copy it to .github/workflows/. It needs a runner in the lab that has farm and gh on its PATH.

name: Nightly delegate tests

on:
  schedule:
    - cron: "0 1 * * *"
  workflow_dispatch:

permissions:
  contents: read
  issues: write

jobs:
  farm:
    runs-on: self-hosted
    timeout-minutes: 380
    env:
      FARM_STATE: ~/farm-state # Outside the checkout, so that a night can be compared with the last.
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - run: >-
          farm run --label nightly --deadline 6h --wait 1h
          --html reports/nightly.html --junit reports/nightly.xml
          --on-regression 'gh issue create --title "Delegate regressions" --body-file -'
      - if: always()
        run: farm report nightly --format markdown >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: reports
          path: reports/
