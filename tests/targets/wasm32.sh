packages=(clang-19 lld-19 llvm-19 wasi-libc libclang-rt-19-dev-wasm32 nodejs chromium-headless-shell)
packages+=(cmake)
emulator=(node --no-warnings "$here/wasi.mjs")
fuzzed_cpu=simd128

more_tests() {
    llvm-nm-19 varied/varied.o >symbols.txt
    if grep -w 'fmaf\?' symbols.txt; then return 1; fi

    compile learner --op-library "$build/tests/targets/liblearner-ops.so" --shared
    node "$here/es_module.mjs"

    stand_in wasi-cc 'exec clang-19 --target=wasm32-wasi "$@"'
    build_with_cmake_and_meson WASI wasm32 llvm-ar-19 wasi-cc -Db_asneeded=false -Db_lundef=false

    ninja -C "$build" samples/browser/net.mjs
    timeout 300 node "$here/browser.mjs" "$build/samples/browser" "$build/browser.png"
}
