name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

defaults:
  run:
    # Named, so that a fault in any command of a pipe fails the step.
    shell: bash

jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
      # cosign signs as this workflow, so there is no key to keep.
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: azure/setup-helm@v4
      - uses: sigstore/cosign-installer@v4.1.2
      - uses: docker/setup-buildx-action@v3

      - name: Choose the names
        # A registry takes only lower case.
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >>"$GITHUB_ENV"

      # Before any push, since it refuses a tag that is not the version.
      - name: Make the files
        run: npm run release -- --tag "$GITHUB_REF_NAME" --image "$IMAGE"

      # Helm and cosign use this login too.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}

      - name: Push the image
        id: image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ env.VERSION }}

      - name: Sign the image and its SBOM
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
        run: |
          cosign sign --yes --recursive "$IMAGE@$DIGEST"
          cosign attest --yes --type cyclonedx --predicate "dist/release/kubevirt-ccm-$VERSION.cdx.json" "$IMAGE@$DIGEST"

      - name: Push and sign the charts
        run: |
          for chart in dist/release/*-"$VERSION".tgz; do
            pushed=$(helm push "$chart" "oci://$CHARTS" 2>&1) || { echo "$pushed"; exit 1; }
            digest=$(grep -o 'sha256:[0-9a-f]\{64\}' <<<"$pushed")
            cosign sign --yes "$CHARTS/$(basename "$chart" "-$VERSION.tgz")@$digest"
          done

      - name: Sign and publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cosign sign-blob --yes --bundle dist/release/SHA256SUMS.sigstore.json dist/release/SHA256SUMS
          flags=(--verify-tag --generate-notes)
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/release/*
