triple=arm-linux-gnueabihf emulator="qemu-arm -cpu cortex-a9"
. "${0%/*}/linux.sh"
