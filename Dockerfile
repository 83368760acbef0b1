FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /plait ./cmd/plait

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /plait /plait
USER 65534:65534
EXPOSE 4443/udp 4443/tcp
ENTRYPOINT ["/plait"]
CMD ["relay", "--config", "/etc/plait/relay.toml"]
