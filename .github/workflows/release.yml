# A tag such as v0.1.0 drafts a release with archives and wheels for Linux, macOS and Windows.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  # Goes first, since it makes the Lambda package that every other download holds too.
  # The container's glibc 2.28 is older than Lambda's and than that of most users.
  linux-x86_64:
    runs-on: ubuntu-24.04
    container: quay.io/pypa/manylinux_2_28_x86_64
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/dist
        with:
          name: linux-x86_64

  others:
    needs: linux-x86_64
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: linux-aarch64, runner: ubuntu-24.04-arm, container: quay.io/pypa/manylinux_2_28_aarch64}
          - {name: macos-arm64, runner: macos-15}
          - {name: macos-x86_64, runner: macos-15-intel}
          - {name: windows-x86_64, runner: windows-2025}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with:
          name: linux-x86_64
          path: target/linux-x86_64
      - uses: ./.github/actions/dist
        with:
          name: ${{ matrix.name }}
          lambda-package: target/linux-x86_64/eksmith-drainer.zip

  draft:
    if: github.ref_type == 'tag'
    needs: others
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          pattern: "*"
          path: downloads
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mkdir dist
          for file in downloads/*/*; do cp "$file" dist/; done
          cd dist
          sha256sum -- * > ../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "$GITHUB_REF_NAME" -- * ../SHA256SUMS
