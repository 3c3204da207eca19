# UNTESTED: this file has not been built with a container engine.
#
#   docker build -t scopedrift .
#   docker run --rm --user "$(id -u):$(id -g)" -v "$PWD/exports:/workspace" scopedrift run

FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN make build && mkdir /workspace

# DuckDB needs glibc and libstdc++. This image has them and CA certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/bin/scopedrift /usr/local/bin/scopedrift
COPY --from=build --chown=65532:65532 /workspace /workspace
WORKDIR /workspace
ENTRYPOINT ["/usr/local/bin/scopedrift"]
CMD ["serve"]
