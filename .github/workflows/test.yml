name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # Each command installs what it lacks: Redis 7.0 from apt, and the other servers and Nodes from conda-forge.
        include:
          - { name: Redis 7.0, node: 20, command: npm test }
          - { name: Redis 8, node: 22, command: npm test -- --server redis8 }
          - { name: Valkey 9, node: 24, command: npm test -- --server valkey9 }
          - { name: Package, node: 24, command: npm run test:package }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      - run: ${{ matrix.command }}
