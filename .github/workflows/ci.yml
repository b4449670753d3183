name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Use the remote cache, which only main may write
        if: vars.BAZEL_REMOTE_CACHE != ''
        env:
          CACHE: ${{ vars.BAZEL_REMOTE_CACHE }}
          HEADER: ${{ secrets.BAZEL_REMOTE_HEADER }}
          MAY_WRITE: ${{ github.event_name == 'push' }}
        run: |
          {
            echo "build --remote_cache=$CACHE --remote_upload_local_results=$MAY_WRITE"
            if [ -n "$HEADER" ]; then echo "build '--remote_header=$HEADER'"; fi
          } > user.bazelrc
      - run: sudo apt-get update && sudo apt-get install --yes nginx
      - run: .ci/run

  users-module:
    strategy:
      fail-fast: false
      matrix:
        bazel: [8.x, 9.x]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      USE_BAZEL_VERSION: ${{ matrix.bazel }}
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install --yes nginx
      - run: tools/bootstrap/run_module tools.checks.downstream bazelisk
