packages=(gcc-arm-linux-gnueabihf libc6-dev-armhf-cross qemu-user cmake)
emulator=(qemu-arm -cpu cortex-a9 -L /usr/arm-linux-gnueabihf)
fuzzed_cpu=armv7-neon

more_tests() {
    self_test_of_a_library
    build_with_cmake_and_meson Linux arm arm-linux-gnueabihf-ar arm-linux-gnueabihf-gcc
}
