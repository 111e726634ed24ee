name: CI

on: [push, pull_request]

permissions:
  contents: read

defaults:
  run:
    # A login shell, which is where micromamba activates its environment.
    shell: bash -el {0}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 20, cache: npm }
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  release:
    if: github.event_name == 'push' && startsWith(github.ref, 'refs/tags/v')
    needs: test
    # It comes with buildah.
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
      # To sign without a key.
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 20 }
      - uses: mamba-org/setup-micromamba@v2
        with: { environment-file: .ci/tools.yaml }
      - run: cosign login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        env: { TOKEN: '${{ github.token }}' }
      - run: npm run release -- "ghcr.io/$GITHUB_REPOSITORY_OWNER"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes release/*
        env: { GH_TOKEN: '${{ github.token }}' }
