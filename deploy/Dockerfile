# From the repository's root: docker build -f deploy/Dockerfile -t NAME .
# For another architecture, add --platform linux/amd64 or linux/arm64; it builds under emulation, or on such a node.

FROM rust:1.95-trixie AS build
RUN apt-get update && apt-get install -y --no-install-recommends musl-tools
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    program=$(deploy/build-static) && cp "$program" /windlass

# Each archive is checked against the sums that its project publishes beside it.
FROM --platform=$BUILDPLATFORM rust:1.95-trixie AS tools
ARG TARGETARCH
ARG HELM_VERSION=4.2.1
ARG KUSTOMIZE_VERSION=5.8.1
WORKDIR /tools
RUN file="helm-v$HELM_VERSION-linux-$TARGETARCH.tar.gz" \
    && curl -fsSL --remote-name-all "https://get.helm.sh/$file" "https://get.helm.sh/$file.sha256sum" \
    && sha256sum --check "$file.sha256sum" \
    && tar -xzf "$file" --no-same-owner --strip-components=1 "linux-$TARGETARCH/helm"
RUN file="kustomize_v${KUSTOMIZE_VERSION}_linux_$TARGETARCH.tar.gz" \
    && release="https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v$KUSTOMIZE_VERSION" \
    && curl -fsSL --remote-name-all "$release/$file" "$release/checksums.txt" \
    && sha256sum --check --ignore-missing checksums.txt \
    && tar -xzf "$file" --no-same-owner kustomize

FROM debian:trixie-slim
# ssh will not run as a user that /etc/passwd lacks. 999 is Argo CD's, so that its sidecars' sockets can be used.
# The user comes first, because a package may take that id for a group of its own.
RUN groupadd --system --gid 999 windlass \
    && useradd --system --uid 999 --gid 999 --create-home --shell /usr/sbin/nologin windlass \
    && install -d -o windlass -g windlass /var/cache/windlass \
    && apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates gpgv openssh-client tini \
    && rm -rf /var/lib/apt/lists/*
COPY --from=tools /tools/helm /tools/kustomize /usr/local/bin/
COPY --from=build /windlass /usr/local/bin/
COPY LICENSE /usr/share/doc/windlass/
USER 999:999
EXPOSE 8080
# tini reaps the children of a tool that was killed at its deadline.
ENTRYPOINT ["tini", "--", "windlass"]
CMD ["run", "--config", "/etc/windlass/windlass.yaml"]
