// Debian's TFLite leaves this header out, as it is TensorFlow's.
#pragma once

#define TF_MAJOR_VERSION 2
#define TF_MINOR_VERSION 14
#define TF_PATCH_VERSION 1
#define TF_VERSION_STRING "2.14.1"
