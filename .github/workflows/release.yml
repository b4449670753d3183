name: Release

on:
  push:
    tags: ["v*.*.*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install --yes nginx qemu-user
      - run: .ci/full
      - name: Build the sdist, the wheels and the Bazel module's archive
        run: |
          pipx run build --sdist
          pipx run cibuildwheel --output-dir dist dist/*.tar.gz
          git archive --prefix="sureloop-${GITHUB_REF_NAME#v}/" \
            --output="dist/sureloop-$GITHUB_REF_NAME-module.tar.gz" HEAD
      - name: Attach them to a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
