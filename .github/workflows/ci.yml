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
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      options: --privileged # For Bazel's sandboxes.
    timeout-minutes: 120
    env:
      # Set this variable to PyTorch's CPU index. PyPI's CUDA build would not fit a standard runner.
      PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }}
    steps:
      - run: apt-get update && apt-get install -y g++ git python3-dev python3-pip python3-venv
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
