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
        # A .tar.gz with the folder `data`. It is not in the repository, and those tests fail without it.
        env:
          TEST_DATA_URL: ${{ vars.TEST_DATA_URL }}
        run: mkdir -p ../shared && curl --fail --location "$TEST_DATA_URL" | tar -xz -C ../shared
      - run: git config --global --add safe.directory '*' && .ci/run
