#!/bin/sh
# Builds the example's bundle for one platform and one TFLite version.
#
#   TFLITE_VERSION  whose recordings the tests compare with, such as 2.9
#   FARM_PLATFORM   such as linux-aarch64
#   FARM_OUT        the folder that becomes the bundle
#   FARM_SHARED     a folder that lasts between builds, for all of a platform's versions
#   CXX             the platform's C++ compiler. There is no C here, so CC goes unused.
set -eu
: "${TFLITE_VERSION:?}" "${FARM_PLATFORM:?}" "${FARM_OUT:?}" "${FARM_SHARED:?}" "${CXX:=c++}"

mkdir -p "$FARM_OUT/delegate"
out=$(cd "$FARM_OUT" && pwd)
work=$(cd "$FARM_SHARED" && pwd)
cd "$(dirname "$0")"

recordings=recordings/tflite-$TFLITE_VERSION
if [ ! -d "$recordings" ]; then
    echo "There are no recordings of TFLite $TFLITE_VERSION in $PWD/recordings." >&2
    exit 1
fi

case $FARM_PLATFORM in
    *-armv7) cpu_flags="-mfpu=neon -Wno-psabi" ;;
    *) cpu_flags= ;;
esac

# A board's C++ library is often older than the compiler's, so the bundle brings its own.
link_flags="-s -static-libstdc++ -static-libgcc"

# compile NAME SOURCES ARGUMENTS... prints the path of what it made. That is named after all that
# went into it, so it is made once for every TFLite version, and again only after a change.
compile() {
    name=$1 sources=$2
    shift 2
    checksum=$({ echo "$CXX $cpu_flags $*"; "$CXX" --version; cat $sources; } | cksum)
    made=$work/$name-${checksum%% *}
    if [ ! -f "$made" ]; then
        "$CXX" -std=c++17 -Wall -Wextra $cpu_flags "$@" -o "$made.$$" >&2 || exit
        mv "$made.$$" "$made"
    fi
    echo "$made"
}

library=$(compile library "src/*" -O2 -fPIC -shared -fvisibility=hidden src/*.cpp \
    $link_flags -Wl,--exclude-libs,ALL -Wl,-soname,libexample.so.1)
doctest=$(compile doctest third_party/doctest.h \
    -c -DDOCTEST_CONFIG_IMPLEMENT_WITH_MAIN -x c++ third_party/doctest.h)
tests=$(compile tests "src/example.h tests/*" \
    -Isrc -isystem third_party tests/*.cpp "$doctest" "$library" $link_flags)

cp "$library" "$out/libexample.so.1.0"
ln -sf libexample.so.1.0 "$out/libexample.so.1"
ln -sf libexample.so.1 "$out/libexample.so"
cp "$tests" "$out/delegate/DelegateUnitTests"
rm -rf "$out/delegate/recordings"
cp -R "$recordings" "$out/delegate/recordings"
