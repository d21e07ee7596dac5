# The toolchain for linux-x86_64. A bundle needs the glibc of BASE or a later one, so choose a
# Debian or Ubuntu that is no newer than the device's.
ARG BASE=debian:bookworm
FROM ${BASE}

RUN [ "$(dpkg --print-architecture)" = amd64 ] || cross=g++-x86-64-linux-gnu; \
    apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ${cross:+"$cross"} g++ ca-certificates ccache cmake curl git make ninja-build patch \
        python3 scons unzip xxd \
    && rm -rf /var/lib/apt/lists/*

ENV CC=x86_64-linux-gnu-gcc CXX=x86_64-linux-gnu-g++
