# One static binary and the CA roots that TLS backends need.
# No stage may be optional, because Docker without BuildKit builds them all. Where the host
# compiles the binary, hack/image.sh uses the last stage alone.
ARG RUST_IMAGE=rust:1.95-bookworm

FROM ${RUST_IMAGE} AS compiled
WORKDIR /source
COPY . .
RUN hack/static-binary.sh /rootfs/usr/local/bin/dlock \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /rootfs/etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=compiled /rootfs /
LABEL org.opencontainers.image.title=dlock org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["dlock"]
