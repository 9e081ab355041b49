triple=riscv64-linux-gnu emulator="qemu-riscv64 -cpu rv64,v=true,vlen=128,vext_spec=v1.0"
. "${0%/*}/linux.sh"
