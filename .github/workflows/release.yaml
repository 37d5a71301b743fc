# A tag vX.Y.Z publishes the image, the chart and the binaries, and attaches the clients' packages to the release.
# The repository needs the variable REGISTRY, a host and path such as registry.example.com/team,
# and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  settings:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the package's version, and there is a registry
        run: |
          source hack/lib.sh
          [[ $GITHUB_REF_NAME == v$(package_version) ]] || die "Cargo.toml has version $(package_version)"
          [[ -n $REGISTRY ]] || die "set the repository variable REGISTRY"

  ci:
    needs: settings
    uses: ./.github/workflows/ci.yaml

  build:
    needs: ci
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, os: linux, arch: amd64}
          - {runner: ubuntu-24.04-arm, os: linux, arch: arm64}
          - {runner: macos-15, os: darwin, arch: arm64}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - if: matrix.os == 'linux'
        run: hack/static-binary.sh dist/bin/dlock
      - if: matrix.os == 'darwin'
        run: cargo install --locked --path . --root dist
      - name: Pack the binary
        run: |
          ln -s dlock dist/bin/kubectl-lock
          cp LICENSE dist/bin
          tar -C dist/bin -czf "dist/dlock-$GITHUB_REF_NAME-${{ matrix.os }}-${{ matrix.arch }}.tar.gz" \
            dlock kubectl-lock LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}-${{ matrix.arch }}
          path: dist/*.tar.gz
      - name: Push this architecture's image
        if: matrix.os == 'linux'
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          make push BINARY=dist/bin/dlock IMAGE="$REGISTRY/dlock:${GITHUB_REF_NAME#v}-${{ matrix.arch }}"

  clients:
    needs: ci
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: make packages
      - uses: actions/upload-artifact@v4
        with:
          name: clients
          path: dist/*

  publish:
    needs: [build, clients]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Push the image for both architectures, and the chart that names it
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          image=$REGISTRY/dlock:${GITHUB_REF_NAME#v}
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          for values in charts/dlock/{values,files/defaults}.yaml; do
            yq --inplace '.image.repository = strenv(REGISTRY) + "/dlock"' "$values"
          done
          helm package charts/dlock --destination dist
          helm push "dist/dlock-${GITHUB_REF_NAME#v}.tgz" "oci://$REGISTRY/charts"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd dist && sha256sum dlock[-_]* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
