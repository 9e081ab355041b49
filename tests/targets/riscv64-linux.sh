packages=(gcc-riscv64-linux-gnu libc6-dev-riscv64-cross qemu-user cmake)
emulator=(qemu-riscv64 -cpu rv64,v=true,vlen=128,vext_spec=v1.0 -L /usr/riscv64-linux-gnu)
fuzzed_cpu=rvv

more_tests() {
    self_test_of_a_library
    build_with_cmake_and_meson Linux riscv64 riscv64-linux-gnu-ar riscv64-linux-gnu-gcc
}
