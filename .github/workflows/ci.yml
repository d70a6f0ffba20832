name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 2 * * *"

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    container:
      image: golang:1.26-bookworm
      # The integration tests make network namespaces.
      options: --cap-add SYS_ADMIN --security-opt apparmor=unconfined
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: |
          git config --global --add safe.directory "$PWD"
          apt-get update -q && apt-get install -qy bzip2
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: |
            /go/pkg/mod
            ~/.cache
          key: caches-${{ hashFiles('**/go.sum', '.ci/run') }}
          restore-keys: caches-
      - run: .ci/run
      - run: make nightly
        if: github.event_name == 'schedule'
