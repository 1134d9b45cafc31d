name: Nightly fault injection

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        git: [memory, disk]
        mode: ["", --free]
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --release --locked -p stackwright-sim
      # Each shard starts at a random seed of its own, which the log gives.
      - run: >
          target/release/stackwright-sim run ${{ matrix.mode }} --git ${{ matrix.git }}
          --for 90m --keep-going --require-marks --out failures
      - uses: actions/upload-artifact@v4
        if: failure() || cancelled()
        with:
          name: traces-${{ matrix.git }}${{ matrix.mode }}-${{ matrix.shard }}
          path: failures

  sweeps:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: cargo test --locked --tests -- --ignored nightly_

  probe:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --locked --workspace --bins
      - run: .ci/probe --nightly

  mutants:
    runs-on: ubuntu-latest
    timeout-minutes: 350
    steps:
      - uses: actions/checkout@v4
      - run: cargo run --locked --manifest-path .ci/mutants/Cargo.toml

  install:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: .ci/install
