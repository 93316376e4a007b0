# check=skip=RedundantTargetPlatform

# For a distroless image, set RUNTIME_IMAGE to it and NODE_BINARY to /nodejs/bin/node.
ARG RUNTIME_IMAGE=node:24-bookworm-slim

# The bundle is plain JavaScript, so one native build serves every target and nothing runs under emulation.
FROM --platform=$BUILDPLATFORM node:24-bookworm-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
# The prepare script builds, and the sources are not here yet.
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . ./
# An absolute path with no arguments: distroless images have no env, and BusyBox's has no -S.
ARG NODE_BINARY=/usr/local/bin/node
RUN npm run prepare -- --shebang "$NODE_BINARY"

# Without the flag, buildah 1.28 keeps the platform of the stage above.
FROM --platform=$TARGETPLATFORM $RUNTIME_IMAGE
COPY --from=build /src/dist/kubevirt-cloud-controller-manager.cjs /bin/kubevirt-cloud-controller-manager
COPY --from=build /src/LICENSE /src/dist/THIRD-PARTY-LICENSES.txt /usr/share/doc/kubevirt-ccm/
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/bin/kubevirt-cloud-controller-manager"]
