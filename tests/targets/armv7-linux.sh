packages=(gcc-arm-linux-gnueabihf libc6-dev-armhf-cross qemu-user)
emulator=(qemu-arm -cpu cortex-a9 -L /usr/arm-linux-gnueabihf)
fuzzed_cpu=armv7-neon
