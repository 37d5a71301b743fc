# One static binary and the CA roots that TLS backends need.
# `docker build .` compiles it; hack/image.sh passes FILES=prebuilt to use the host's build instead.
ARG FILES=compiled

FROM rust:1.95-bookworm AS compiled
WORKDIR /source
COPY . .
RUN hack/static-binary.sh /rootfs/usr/local/bin/dlock \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /rootfs/etc/ssl/certs/ca-certificates.crt

FROM scratch AS prebuilt
COPY rootfs /rootfs

FROM ${FILES} AS files

FROM scratch
COPY --from=files /rootfs /
LABEL org.opencontainers.image.title=dlock org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["dlock"]
