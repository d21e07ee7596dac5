# A phone that runs 32-bit Android binaries, with USB debugging allowed for this machine.

targets:
  phone:
    transport: adb
    serial: EXAMPLE0123         # as `adb devices` prints it
    # via: bench.example        # the SSH host that it is plugged into, if not this machine
    recover: adb -s "$FARM_SERIAL" reboot
    platform: android-armv7
    backends: [CpuRef, CpuAcc, GpuAcc]
    # tflite: [2.7]             # if only some versions are built for it
    bundle:
      # Replaces the lab's path, and starts from this file's folder. `tests` is inherited.
      path: ../../builds/{platform}/tflite-{tflite}.tar.gz
