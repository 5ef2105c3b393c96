name: verify

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-24.04
    # The proof and the MISRA waivers are made for Debian 12's Frama-C, provers and cppcheck.
    container:
      image: python:3.11-bookworm
      options: --init
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - run: make verify
        env:
          UV_TORCH_BACKEND: cpu
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: fuzzer-findings
          path: build/fuzz/*-*
          if-no-files-found: ignore
