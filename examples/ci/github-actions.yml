# Save as .github/workflows/scopedrift.yml. It says what a pull request widens, and fails on a high finding.
name: scopedrift
on: pull_request

permissions:
  contents: read
  security-events: write # only for the SARIF upload

jobs:
  check:
    runs-on: ubuntu-latest
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - run: go install github.com/scopedrift/scopedrift/cmd/scopedrift@latest
      - name: Say what the change widens
        run: scopedrift check registers --base "$BASE" --format markdown --fail-on high >> "$GITHUB_STEP_SUMMARY"
      - name: Write SARIF
        if: ${{ !cancelled() }}
        run: scopedrift check registers --base "$BASE" --format sarif > scopedrift.sarif || test $? -eq 3
      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() }}
        with:
          sarif_file: scopedrift.sarif
