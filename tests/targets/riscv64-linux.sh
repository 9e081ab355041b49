packages=(gcc-riscv64-linux-gnu libc6-dev-riscv64-cross qemu-user)
emulator=(qemu-riscv64 -cpu rv64,v=true,vlen=128,vext_spec=v1.0 -L /usr/riscv64-linux-gnu)
fuzzed_cpu=rvv
