FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/tidegate . && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/tidegate /tidegate
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV TIDEGATE_LISTEN=:8080 TIDEGATE_DATA_DIR=/data
VOLUME /data
EXPOSE 8080 1883 8883 7422
ENTRYPOINT ["/tidegate"]
CMD ["serve"]
