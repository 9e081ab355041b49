packages=(clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32 nodejs)
emulator=(node --no-warnings "$here/wasi.mjs")
fuzzed_cpu=simd128
