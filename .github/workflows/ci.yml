name: CI
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: python:3.11-bookworm
      # bubblewrap makes namespaces, for the sandbox's tests and the full disk.
      options: --privileged --shm-size 1g
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade tests run earlier commits.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - name: Fetch the public data that the tests read
        # A .tar.gz with the folder `data`, which is not in the repository. A fork has no such variable.
        if: vars.TEST_DATA_URL != ''
        shell: bash
        env:
          TEST_DATA_URL: ${{ vars.TEST_DATA_URL }}
        run: mkdir -p ../shared && curl --fail --location "$TEST_DATA_URL" | tar -xz -C ../shared
      - name: Run the tests
        shell: bash
        env:
          PYTEST_ADDOPTS: --no-fold-skipped
          WITHOUT_TEST_DATA: ${{ vars.TEST_DATA_URL == '' }}
        run: git config --global --add safe.directory '*' && .ci/run 2>&1 | tee "$RUNNER_TEMP/ci.log"
      - name: Say which tests were skipped
        if: ${{ !cancelled() }}
        shell: bash
        run: |
          {
            echo '### Skipped tests'
            echo 'Those that need the public data run when the repository has the variable TEST_DATA_URL.'
            echo '```'
            grep '^SKIPPED' "$RUNNER_TEMP/ci.log" | sort -u || echo None
            echo '```'
          } | tee -a "$GITHUB_STEP_SUMMARY"
