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
      - run: .ci/run
