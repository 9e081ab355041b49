packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
emulator=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
