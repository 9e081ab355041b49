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
    mkdir -p app/subprojects
    cp varied.ktg varied.safetensors app
    cp varied/varied_test.c app/main.c

    # All that a cross build takes from an installed Keratin.
    local prefix=$PWD/prefix
    mkdir -p prefix/bin prefix/lib/cmake/Keratin
    ln -s "$keratin" prefix/bin
    cp "$build"/cmake/*.cmake prefix/lib/cmake/Keratin

    cat >app/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.16)
project(app C)
find_package(Keratin REQUIRED)
keratin_add_model(varied varied.ktg OPTIONS --cpu sse2)
add_executable(app main.c)
target_link_libraries(app varied)
END
    cmake -S app -B by-cmake -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_SYSTEM_NAME=Windows \
        -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc
    cmake --build by-cmake
    program=by-cmake/app.exe expect "varied: ok"

    ln -s "$here/../.." app/subprojects/keratin
    cat >app/meson.build <<'END'
project('app', 'c')
runtime = dependency('keratin-rt', fallback: 'keratin')
varied = custom_target(input: 'varied.ktg', output: ['varied.o', 'varied.h'],
  command: [find_program('keratin'), 'compile', '@INPUT@', '-o', '@OUTDIR@/varied',
    '--target', 'x86_64-mingw', '--cpu', 'sse2'])
executable('app', 'main.c', varied, dependencies: runtime)
END
    cat >mingw.ini <<'END'
[binaries]
c = 'x86_64-w64-mingw32-gcc'
ar = 'x86_64-w64-mingw32-ar'
[host_machine]
system = 'windows'
cpu_family = 'x86_64'
cpu = 'x86_64'
endian = 'little'
END
    PATH=$prefix/bin:$PATH meson setup by-meson app --cross-file mingw.ini -Dbuildtype=plain
    ninja -C by-meson
    program=by-meson/app.exe expect "varied: ok"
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
