# The guest of a Linux platform, whose script sets $triple and $emulator. See guest.h.
action=$1 guest=$2
shift 2
case $action in
build) exec "$triple-gcc" "$@" "${0%/*}/linux.c" -rdynamic -o "$guest" -Wl,--no-as-needed -lm -lgcc_s -pthread ;;
link) exec "$triple-ld" -shared -Bsymbolic "$1" -o "$2" ;;
run) exec $emulator -L "/usr/$triple" "$guest" "$1" ;;
esac
