FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY . .
RUN cargo build --release --locked --bin jrnsync

FROM debian:bookworm-slim
# Certificates for TLS, and zones for --source-timezone.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home jrnsync \
    && install -d -o jrnsync -g jrnsync /extracts
COPY --from=build /build/target/release/jrnsync /usr/local/bin/
COPY schema-maps /usr/share/jrnsync/sample-maps
USER 10001
ENV JRNSYNC_LISTEN=0.0.0.0:9400
EXPOSE 9400
ENTRYPOINT ["jrnsync"]
