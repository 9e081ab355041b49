# How scripts/test-targets tests one target, in a scratch folder that has the models.
#
# TARGET.sh sets `packages`, and `emulator`, the command that runs a program. It may also replace
# any of the functions here, such as `more_tests`.

# stand_in NAME COMMAND puts a script on PATH, for a toolchain that has to be pieced together.
stand_in() {
    mkdir -p stand-ins
    printf '#!/bin/sh\n%s\n' "$2" >"stand-ins/$1"
    chmod +x "stand-ins/$1"
    PATH=$PWD/stand-ins:$PATH
}

set_up() {
    :
}

# compile MODEL [OPTION...] writes into the folder MODEL, and leaves the printed link line in $link.
compile() {
    local report
    report=$("$keratin" compile "$1.ktg" -o "$1/$1" --target "$target" "${@:2}")
    link=$(sed -n '/^Link$/{n;p}' <<<"$report")
}

# Builds the given source file by that line.
build() {
    cp "$1" main.c
    sh -c "$link"
}

run() {
    "${emulator[@]}" "${program:-./a.out}"
}

# expect LINE... runs the program, which has to succeed and to print each line.
expect() {
    local line
    run | tr -d '\r' | tee output.txt
    for line; do grep -qxF "$line" output.txt; done
}

self_test() {
    compile varied --self-test
    build varied/varied_test.c
    expect "varied: ok"
}

training() {
    compile learner --op-library "$build/tests/targets/liblearner-ops.so"
    cp "$here/swap_columns.c" .
    build "$here/learner.c.in"
    expect "x is [[1 0]]" "learner: ok"
}

# A short run of the fuzzer, and the graphs that once failed, if TARGET.sh sets `fuzzed_cpu`.
fuzzing() {
    [[ -v fuzzed_cpu ]] || return 0
    ninja -C "$build" tests/fuzz/fuzz-graphs "tests/fuzz/guest-$target"
    local fuzz=("$build/tests/fuzz/fuzz-graphs" --cpu "$fuzzed_cpu" --out "$build")
    "${fuzz[@]}" --count "${FUZZED_GRAPHS:-100}"
    "${fuzz[@]}" "$here"/../fuzz/regressions/*.ktg
}

# build_with_cmake_and_meson SYSTEM PROCESSOR AR CC [MESON_OPTION...], where the first two are as CMake has them.
build_with_cmake_and_meson() {
    local prefix=$PWD/prefix app=app
    [[ $1 != Windows ]] || app=app.exe
    mkdir -p app/subprojects
    cp varied.ktg varied.safetensors app
    cp varied/varied_test.c app/main.c

    # All that a cross build takes from an installed Keratin.
    mkdir -p prefix/bin prefix/lib/cmake/Keratin
    ln -s "$keratin" prefix/bin
    cp "$build"/cmake/*.cmake prefix/lib/cmake/Keratin

    cat >app/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.16)
project(app C)
find_package(Keratin REQUIRED)
keratin_add_model(varied varied.ktg)
add_executable(app main.c)
target_link_libraries(app varied)
END
    cmake -S app -B by-cmake -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_SYSTEM_NAME="$1" \
        -DCMAKE_SYSTEM_PROCESSOR="$2" -DCMAKE_AR="$(command -v "$3")" -DCMAKE_C_COMPILER="$4"
    cmake --build by-cmake
    program=by-cmake/$app expect "varied: ok"

    ln -s "$here/../.." app/subprojects/keratin
    cat >app/meson.build <<END
project('app', 'c')
runtime = dependency('keratin-rt', fallback: 'keratin')
varied = custom_target(input: 'varied.ktg', output: ['varied.o', 'varied.h'],
  command: [find_program('keratin'), 'compile', '@INPUT@', '-o', '@OUTDIR@/varied',
    '--target', '$target'])
executable('app', 'main.c', varied, dependencies: runtime)
END
    cat >cross.ini <<END
[binaries]
ar = '$3'
c = '$4'
[host_machine]
system = '${1,,}'
cpu_family = '$2'
cpu = '$2'
endian = 'little'
END
    PATH=$prefix/bin:$PATH meson setup by-meson app --cross-file cross.ini -Dbuildtype=plain "${@:5}"
    ninja -C by-meson
    program=by-meson/$app expect "varied: ok"
}

# The same program, with the model in a shared library.
self_test_of_a_library() {
    compile varied --self-test --shared
    build varied/varied_test.c
    expect "varied: ok"
}

more_tests() {
    :
}
