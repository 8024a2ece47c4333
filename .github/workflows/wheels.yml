# Builds and tests the wheels that [tool.cibuildwheel] in pyproject.toml lists. It publishes nothing.
name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheels:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "cibuildwheel>=4.4,<5"
      - run: python -m cibuildwheel --output-dir wheelhouse
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl
      - name: Fingerprint this platform's trees
        run: |
          rm -r imbtree
          python -m pip install wheelhouse/*-cp313-cp313-*.whl
          python -m tests.fingerprints >fingerprints.txt
      - uses: actions/upload-artifact@v4
        with:
          name: fingerprints-${{ matrix.os }}
          path: fingerprints.txt

  same-trees:
    needs: wheels
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: fingerprints-*
      - run: diff --strip-trailing-cr --from-file fingerprints-ubuntu-24.04/*.txt ./*/fingerprints.txt

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
