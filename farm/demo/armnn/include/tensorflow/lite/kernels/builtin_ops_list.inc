// Debian's TFLite includes this file and lacks it. Arm NN uses nothing that it would declare.
