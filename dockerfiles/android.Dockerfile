# The toolchain for android-armv7 and android-aarch64. The NDK runs only on x86-64.
ARG BASE=debian:bookworm
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        g++ ca-certificates ccache cmake curl git make ninja-build patch python3 scons unzip xxd \
    && rm -rf /var/lib/apt/lists/*

ARG NDK=r26d
RUN curl --fail --location --silent --show-error --output /tmp/ndk.zip \
        "https://dl.google.com/android/repository/android-ndk-${NDK}-linux.zip" \
    && unzip -q /tmp/ndk.zip -d /opt \
    && mv "/opt/android-ndk-${NDK}" /opt/ndk \
    && rm /tmp/ndk.zip

# farm sets CC and CXX, since they differ by CPU and API level.
ENV ANDROID_NDK_HOME=/opt/ndk PATH=/opt/ndk/toolchains/llvm/prebuilt/linux-x86_64/bin:${PATH}
