# Two identical Raspberry Pi 4 boards with a 64-bit system. They share each cell's cases.
# Log in to each once with ssh first, so that its host key is known.

targets:
  rpi4:
    transport: ssh
    user: pi                    # keys come from the agent, ~/.ssh/config or `identity_file`
    platform: linux-aarch64
    backends: [CpuRef, CpuAcc]
    workdir: /var/tmp/farm      # keeps deployed bundles over a reboot
    env: {OMP_NUM_THREADS: 2}
    launcher: [taskset, -c, 2-3]  # leaves two cores to the system
    # recover: ./power-cycle "$FARM_DEVICE"   # runs on this machine when a board is lost
    devices:
      - host: rpi4-a.example
      - host: rpi4-b.example
