"""The demo with the real Arm NN: built from Debian's packages, and run on an emulated board."""
