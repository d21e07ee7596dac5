# yaml-language-server: $schema=farm.schema.json
# An example lab: a desktop, two aarch64 boards and an Android phone, on three TFLite versions.
# Put in your own hosts, serial and builds, then check the result with `farm targets`.
# docs/config.md explains every key.

tflite: [2.5, 2.7, 2.9]

timeout: 120s                   # for each case
retries: 0                      # further attempts at a case that fails

bundle:
  # One folder or tar archive for each platform and version, found from this file's folder.
  path: ../builds/{platform}/tflite-{tflite}
  tests: [DelegateUnitTests]

# `farm build` makes those bundles, by running your command in each platform's toolchain image.
# build:
#   source: ../../my-delegate
#   command: sh ci/build.sh

# Models run with the delegate and without it, and their outputs are compared.
# models: [../models/*]         # .tflite files, or folders with a model.yaml
delegate: libarmnnDelegate.so   # in the bundle; or xnnpack, or none

expectations: known.yaml        # failures that do not fail a run

targets:
  # The machine that runs farm.
  desktop:
    transport: local
    platform: linux-x86_64
    backends: [CpuRef]
    slots: 2                    # test processes side by side

include: [targets/*.yaml]       # the boards and the phone

# Read from top to bottom. A later entry replaces what an earlier one set.
overrides:
  - when: {backend: GpuAcc}     # OpenCL kernels are compiled on first use
    timeout: 10m
  - when: {target: phone}       # a warm phone throttles
    retries: 1
