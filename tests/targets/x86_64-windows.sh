# Clang in MSVC's mode, which defines _MSC_VER and not __GNUC__. Wine's headers and import libraries
# stand in for Microsoft's.
source "$here/windows.bash"
packages+=(clang-19 libwine-dev)

set_up() {
    start_wine
    local headers=/usr/include/wine/wine libraries=/usr/lib/x86_64-linux-gnu/wine/x86_64-windows
    local clang name
    # Wine 8 defines a function that is built into Clang 19.
    mkdir mended
    sed 's/^#define InterlockedCompareExchange128 .*//' $headers/windows/winnt.h >mended/winnt.h
    clang="$(command -v clang-19) \"\$@\" -Qunused-arguments -D_UCRT -isystem $PWD/mended"
    clang+=" -idirafter $headers/msvcrt -idirafter $headers/windows -nostdlib"
    clang+=" -Wl,-alternatename:_DllMainCRTStartup=DllMainCRTStartup"
    for name in ucrtbase winecrt0 kernel32 ntdll; do clang+=" -Wl,$libraries/lib$name.a"; done
    stand_in clang-19 "$clang"
    stand_in clang "$clang"
}

runtime_is_standard_c() {
    local clang=(clang-19 --target=x86_64-pc-windows-msvc -std=c11 varied/keratin_rt.c)
    "${clang[@]}" -Wall -Wextra -Wshadow -Wvla -pedantic -Werror -fsyntax-only
    "${clang[@]}" -E | awk '/^# [0-9]/ { is_ours = $3 ~ /keratin_rt/; next } is_ours' >ours.c
    grep -q kt_rt_pool_run ours.c
    if grep -E '__(attribute|asm|typeof|extension|atomic|sync)' ours.c; then return 1; fi
}

more_tests() {
    runtime_is_standard_c
    files_and_threads
    dll
}
