# A phone that runs 32-bit Android binaries, with USB debugging allowed for this machine.

targets:
  phone:
    transport: adb
    serial: EXAMPLE0123         # as `adb devices` prints it
    # adb_server: localhost:5037
    platform: android-armv7
    backends: [CpuRef, CpuAcc, GpuAcc]
    # tflite: [2.7]             # if only some versions are built for it
    bundle:
      # Replaces the lab's path, and starts from this file's folder. `tests` is inherited.
      path: ../../builds/{platform}/tflite-{tflite}.tar.gz
