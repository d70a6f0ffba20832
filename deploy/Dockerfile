# From the root of the repository:
#   docker build -f deploy/Dockerfile --build-arg VERSION=v1.2.3 -t sluice:v1.2.3 .
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -buildvcs=false -o /image/usr/local/bin/ \
      -ldflags "-s -w -X $(go list -m)/internal/cli.release=$VERSION" ./cmd/sluice \
 && mkdir -m 1777 /image/tmp \
 && mkdir /empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /empty /data
ENV PATH=/usr/local/bin
USER 65532:65532
# A job's relative paths, its default store among them, are below this folder.
WORKDIR /data
ENTRYPOINT ["/usr/local/bin/sluice"]
CMD ["--help"]
