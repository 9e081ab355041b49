# What the two Windows targets share.
packages=(wine wine64 gcc-mingw-w64-x86-64-win32 lld-19 llvm-19)
program=a.exe
fuzzed_cpu=$target

run() {
    wine "$program"
}

# Wine takes the encoding of file names from the locale.
start_wine() {
    export WINEPREFIX=${WINEPREFIX:-$build/wine} WINEDEBUG=-all LC_ALL=C.UTF-8
    export WINEDLLOVERRIDES='mscoree=;mshtml='
}

files_and_threads() {
    compile dense
    build "$here/windows_host.c.in"
    expect "host: ok"
}

dll() {
    compile dense --shared --self-test
    llvm-readobj-19 --coff-exports dense/dense.dll | sed -n 's/^ *Name: //p' >exports.txt
    grep -qx dense_train exports.txt
    if grep -v '^dense_' exports.txt; then return 1; fi
    build dense/dense_test.c
    program=dense/main.exe expect "dense: ok"
    build "$here/windows_plugin_host.c.in"
    program=dense/main.exe expect "plug-in host: ok"

    if "$keratin" compile learner.ktg -o refused --target "$target" --shared \
        --op-library "$build/tests/targets/liblearner-ops.so" 2>refusal.txt; then return 1; fi
    grep "a DLL cannot take the custom op 'swap_columns'" refusal.txt
}
