"""What the loaders of glibc, musl and Android say, and their allocators."""

from farm.core.criteria import Cause
from farm.core.results import Blame

CANNOT_LOAD = (
    Cause(
        "missing-library",
        Blame.BUNDLE,
        "A library that the program needs is neither in the bundle nor on the device.",
        "Add the library to the bundle. An Android build may need libc++_shared.so.",
        (
            r"cannot open shared object file",
            r'library "[^"\n]{1,200}" not found',
            r"Error loading shared library \S+ No such file",
        ),
    ),
    Cause(
        "glibc-too-old",
        Blame.BUNDLE,
        "The bundle was built against a newer C or C++ library than the device has.",
        "Build with a toolchain that is no newer than the device's system.",
        (r"version [`'](?:GLIBC|GLIBCXX|CXXABI)_[\d.]+' not found",),
    ),
    Cause(
        "missing-symbol",
        Blame.BUNDLE,
        "A library lacks a function that the program was linked to.",
        "Take the tests and all their libraries from one build, for the device's API level.",
        (
            r"cannot locate symbol",
            r"undefined symbol: ",
            r"Error relocating .{1,600}: symbol not found",
            r"Symbol not found: tflite_plugin_",
        ),
    ),
    Cause(
        "wrong-cpu",
        Blame.BUNDLE,
        "The program or a library was built for another kind of CPU.",
        "Check the target's `platform`, and which build `bundle.path` leads to.",
        (r"Exec format error", r"wrong ELF class", r"not executable: (?:32|64)-bit ELF file"),
    ),
    Cause(
        "bad-library",
        Blame.BUNDLE,
        "A file that is named as a library is none. It may be a link that was copied as text, a "
        "Git LFS pointer, or a download that was cut short.",
        "Fetch the build again, and unpack or copy it with a tool that keeps links, such as tar.",
        (
            r": file too short",
            r": invalid ELF header",
            r"is too small to be an ELF executable",
            r"has bad ELF magic",
        ),
    ),
    Cause(
        "page-size",
        Blame.BUNDLE,
        "A library was linked for smaller memory pages than the device's kernel has.",
        "Link it with -Wl,-z,max-page-size=65536, or boot a kernel with 4 KB pages.",
        (
            r"ELF load command (?:alignment|address/offset) not (?:page-|properly )aligned",
            r"cannot be smaller than system page size",
        ),
    ),
    Cause(
        "library-refused",
        Blame.BUNDLE,
        "A library asks for something that the loader grants only as a process starts.",
        "Build it with -ftls-model=global-dynamic and link it with -Wl,-z,noexecstack, or name it "
        "in LD_PRELOAD in `env`.",
        (r"cannot allocate memory in static TLS block", r"cannot enable executable stack"),
    ),
    Cause(
        "cannot-map-library",
        Blame.DEVICE,
        "The loader could not map a library: its file system is noexec, or memory is short.",
        "Set `workdir` to a file system that allows programs, and look at `ulimit -v`.",
        (r"failed to map segment from shared object",),
    ),
)

HEAP = (
    Cause(
        "heap-corruption",
        None,
        "Memory was freed twice or overwritten, perhaps well before this point.",
        "Run the case alone under AddressSanitizer or valgrind.",
        (
            r"double free (?:or corruption|detected)",
            r"(?:free|munmap_chunk)\(\): invalid",
            r"malloc\(\): (?:corrupted|memory corruption)",
            r"corrupted (?:size vs\. prev_size|double-linked list)",
            # Android's allocator starts a line so for a lack of memory too.
            r"Scudo ERROR: (?:corrupted chunk|invalid chunk state|misaligned pointer|race on chunk"
            r"|invalid sized delete|allocation type mismatch)",
        ),
    ),
)
