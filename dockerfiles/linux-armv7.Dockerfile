# The toolchain for linux-armv7. A bundle needs the glibc of BASE or a later one, so choose a
# Debian or Ubuntu that is no newer than the device's.
ARG BASE=debian:bookworm
FROM ${BASE}

RUN [ "$(dpkg --print-architecture)" = armhf ] || cross=g++-arm-linux-gnueabihf; \
    apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ${cross:+"$cross"} g++ ca-certificates ccache cmake curl git make ninja-build patch \
        python3 scons unzip xxd \
    && rm -rf /var/lib/apt/lists/*

ENV CC=arm-linux-gnueabihf-gcc CXX=arm-linux-gnueabihf-g++
