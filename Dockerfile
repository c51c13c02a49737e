FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package remit-worker --package remit-cli

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* && useradd --create-home --uid 10001 remit
COPY --from=build /source/target/release/remit /source/target/release/remit-worker /usr/local/bin/
USER 10001
WORKDIR /home/remit
CMD ["remit-worker"]
