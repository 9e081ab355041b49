source "$here/windows.bash"
packages+=(cmake)

set_up() {
    start_wine
}

# A program needs no DLL of the toolchain's.
check_imports() {
    llvm-readobj-19 --coff-imports "$1" | sed -n 's/^ *Name: //p' >imports.txt
    if grep -vix 'kernel32.dll\|msvcrt.dll' imports.txt; then return 1; fi
}

cross_builds() {
    build_with_cmake_and_meson Windows x86_64 x86_64-w64-mingw32-ar x86_64-w64-mingw32-gcc
    check_imports by-meson/app.exe
}

more_tests() {
    x86_64-w64-mingw32-gcc -std=c11 -Wall -Wextra -Wshadow -pedantic -Werror -fsyntax-only \
        varied/keratin_rt.c
    files_and_threads
    check_imports a.exe
    dll
    check_imports dense/dense.dll
    cross_builds
}
