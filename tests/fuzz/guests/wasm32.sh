# The guest is an object, which is linked into a program with each graph. See guest.h.
action=$1 guest=$2
shift 2
case $action in
build)
    clang-19 --target=wasm32-wasi "$@" "${0%/*}/wasm32.c" -nostdlib -Wl,-r -o "$guest"
    ;;
link)
    exec wasm-ld-19 --threads=1 --stack-first -z stack-size=1048576 --strip-debug "$guest" "$1" \
        /usr/lib/wasm32-wasi/crt1-command.o /usr/lib/wasm32-wasi/libc.a \
        /usr/lib/llvm-19/lib/clang/19/lib/wasi/libclang_rt.builtins-wasm32.a -o - >"$2"
    ;;
run) exec node --no-warnings "${0%/*}/wasm32.mjs" "$1" ;;
esac
