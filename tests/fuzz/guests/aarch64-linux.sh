triple=aarch64-linux-gnu emulator="qemu-aarch64 -cpu max"
. "${0%/*}/linux.sh"
