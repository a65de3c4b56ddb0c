# From the root of a checkout: docker build -f share/deploy/Dockerfile -t aihummer .
FROM rust:1.96-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo build --locked --release --bin aihummer

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates curl chromium fonts-liberation fonts-noto-cjk bubblewrap python3 nodejs \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/aihummer aihummer \
    && install -d -o aihummer -g aihummer -m 700 /var/lib/aihummer
COPY --from=build /source/target/release/aihummer /usr/local/bin/aihummer

# Not root, for whom Chromium has no sandbox.
USER aihummer
WORKDIR /var/lib/aihummer
ENV AIHUMMER_DATA_DIR=/var/lib/aihummer AIHUMMER_GATEWAY_ADDR=0.0.0.0:8765
VOLUME /var/lib/aihummer
EXPOSE 8765
HEALTHCHECK CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8765/readyz"]
ENTRYPOINT ["aihummer"]
CMD ["serve"]
