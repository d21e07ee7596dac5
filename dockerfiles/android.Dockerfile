# The toolchain for android-armv7 and android-aarch64. The NDK runs only on x86-64.
ARG BASE=debian:bookworm
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        g++ ca-certificates ccache cmake curl git make ninja-build patch python3 scons unzip xxd \
    && rm -rf /var/lib/apt/lists/*

# Up to r22, the archive has the host's CPU in its name. Arm NN's guide uses r20b.
ARG NDK=r26d
RUN case "${NDK}" in r1[0-9]* | r2[0-2]*) host=linux-x86_64 ;; *) host=linux ;; esac \
    && curl --fail --location --silent --show-error --output /tmp/ndk.zip \
        "https://dl.google.com/android/repository/android-ndk-${NDK}-${host}.zip" \
    && unzip -q /tmp/ndk.zip -d /opt \
    && mv "/opt/android-ndk-${NDK}" /opt/ndk \
    && rm /tmp/ndk.zip

# farm sets CC and CXX, since they differ by CPU and API level.
ENV ANDROID_NDK_HOME=/opt/ndk PATH=/opt/ndk/toolchains/llvm/prebuilt/linux-x86_64/bin:${PATH}
