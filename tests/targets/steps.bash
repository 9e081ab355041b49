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
    "${emulator[@]}" ./a.out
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

more_tests() {
    :
}
