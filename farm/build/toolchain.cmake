# Every platform's CMake toolchain file. It reads what `farm build` puts in the environment.
if("$ENV{FARM_PLATFORM}" MATCHES "^android-")
  set(ANDROID_ABI arm64-v8a)
  if("$ENV{FARM_PLATFORM}" STREQUAL "android-armv7")
    set(ANDROID_ABI armeabi-v7a)
  endif()
  set(ANDROID_PLATFORM "android-$ENV{ANDROID_API}")
  include("$ENV{ANDROID_NDK_HOME}/build/cmake/android.toolchain.cmake")
  return()
endif()

string(REPLACE "linux-" "" farm_cpu "$ENV{FARM_PLATFORM}")
# Naming a system makes CMake take even this machine's for a foreign one, and refuse try_run.
if(NOT farm_cpu STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${farm_cpu})
  set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
endif()
