name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    # It needs 60 GB of disk. Where a standard runner lacks that, name a larger one in CI_RUNNER.
    runs-on: ${{ vars.CI_RUNNER || 'ubuntu-24.04' }}
    container:
      image: python:3.15-bookworm # Debian 12
      options: --privileged # For Bazel's sandboxes.
    timeout-minutes: 120
    steps:
      - run: git config --global safe.directory '*'
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The checks clone this checkout.
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: ~/.cache/opwright/archives
          key: downloads-${{ hashFiles('third_party/locks/*.lock') }}
          restore-keys: downloads-
      - run: .ci/run
