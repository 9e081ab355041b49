# The guest is an object, which is linked into firmware with each graph. See guest.h.
# CPU.sh sets `cpu` and `board`, and the bytes of `flash` and the address of 16 MB of `ram`.
action=$1 guest=$2
shift 2
cc="arm-none-eabi-gcc -mcpu=$cpu -mthumb -mfloat-abi=hard"
case $action in
build)
    $cc --specs=picolibc.specs -DKT_RT_NO_OS -ffunction-sections "$@" -x c "${0%/*}/cortex_m.c.in" \
        -nostdlib -r -T /dev/null -Wl,--no-gc-sections -o "$guest"
    ;;
link)
    firmware=$(mktemp)
    trap 'rm -f "$firmware"' EXIT
    $cc --specs=picolibc.specs --oslib=semihost --crt0=semihost -s -Wl,--gc-sections,-z,noexecstack \
        -Wl,--defsym=__flash=0,--defsym=__flash_size=$flash,--defsym=__stack_size=256K \
        -Wl,--defsym=__ram=$ram,--defsym=__ram_size=16M "$guest" "$1" -lm -o "$firmware" &&
        cat "$firmware" >"$2"
    ;;
run)
    while read -r _; do
        timeout --foreground 600 qemu-system-arm -M $board -nic none -display none -monitor none \
            -serial none -semihosting-config enable=on,target=native -kernel "$1" >&0 2>/dev/null ||
            exit
    done
    ;;
esac
