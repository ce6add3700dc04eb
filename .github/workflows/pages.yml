name: Pages

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: true

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cache/stallscope
            ~/.cargo/registry
          key: build-${{ runner.os }}-${{ hashFiles('Cargo.lock') }}
          restore-keys: build-${{ runner.os }}-
      - run: rustup update stable
      - name: Install actionlint, which Ubuntu has no package for
        run: GOBIN="$HOME/.cache/stallscope/bin" go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      # The real traces are not in the repository. With CI empty, the tests that need them show as skipped.
      # The last tests are of the page in dist/, so what is published is what they have tried.
      - name: Check, test and build
        run: CI='' .ci/run
      - uses: actions/upload-pages-artifact@v5
        with:
          path: dist

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
