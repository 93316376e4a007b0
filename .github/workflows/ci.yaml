name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        # The oldest that the package supports, and the one in the image.
        node: ['20.19', '24']
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container:
      # .ci/run installs Debian's packages.
      image: node:${{ matrix.node }}-bookworm
      # buildah, runc and the kubelet make namespaces and mounts, and something must reap what the tests kill.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
