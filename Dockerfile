FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package penstock

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/penstock /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["penstock"]
CMD ["run"]
