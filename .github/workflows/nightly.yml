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
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --release --locked -p stackwright-sim
      - name: Run this shard of tonight's seeds
        env:
          GIT: ${{ matrix.git }}
          SHARD: ${{ matrix.shard }}
          SEEDS: ${{ matrix.git == 'memory' && 4000000 || 200000 }}
        run: |
          first=$((GITHUB_RUN_NUMBER * 10000000))
          target/release/stackwright-sim run --git "$GIT" --seeds "$first..$((first + SEEDS))" \
            --shard "$SHARD/4" --keep-going --out failures
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: traces-${{ matrix.git }}-${{ matrix.shard }}
          path: failures

  install:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: .ci/install
