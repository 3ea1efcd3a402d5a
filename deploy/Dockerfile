# One image for the controller and for the Argo CD sidecar. From the top of the checkout:
#   docker build -f deploy/Dockerfile -t keyturn:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
      -ldflags "-s -w -X keyturn.dev/keyturn/internal/shared/version.stamp=$VERSION" \
      -o /out/usr/local/bin/ ./cmd/keyturn-controller ./cmd/keyturn-argocd \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /out/ /
ENV PATH=/usr/local/bin
# Argo CD requires this user of a sidecar, and the controller runs as any.
USER 999:999
CMD ["keyturn-controller"]
