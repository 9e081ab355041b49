# Other platforms' code runs in a guest, under an emulator. AArch64's is part of every run if its
# tools are here. The others are built on request, as tests/fuzz/guest-PLATFORM.
root = meson.project_source_root()
guests = {}
foreach platform : [
    'aarch64-android',
    'aarch64-linux',
    'armv7-linux',
    'cortex-m4',
    'cortex-m55',
    'cortex-m7',
    'riscv64-linux',
    'wasm32',
    'x86_64-mingw',
    'x86_64-windows',
  ]
  guests += {platform: custom_target(output: 'guest-' + platform,
    input: ['guard.c', 'guests/guest.c', 'runner.c', runtime_sources],
    depend_files: ['guard.h', 'guests/guest.h', 'runner.h', root / 'runtime/abi.h',
      root / 'runtime/internal.h', root / 'include/keratin/runtime.h'],
    command: ['sh', files('guests' / platform + '.sh'), 'build', '@OUTPUT@', '-std=c17',
      '-D_POSIX_C_SOURCE=200809L', '-O1', '-I' + root, '-I' + root / 'include', '-I' + root / 'src',
      '@INPUT@'],
    build_by_default: false)}
endforeach
guest = host_machine.cpu_family() == 'aarch64' ? [] : guests['aarch64-linux']
foreach tool : ['aarch64-linux-gnu-gcc', 'qemu-aarch64']
  if not find_program(tool, required: false).found()
    guest = []
  endif
endforeach
guest_args = ['-DGUEST_FOLDER="@0@"'.format(meson.current_build_dir()),
  '-DGUEST_SCRIPTS="@0@"'.format(meson.current_source_dir() / 'guests')]

fuzz_lib = static_library('fuzz',
  'architectures.c',
  'attention.c',
  'check.c',
  'emulator.c',
  'files.c',
  'generate.c',
  'guard.c',
  'jitter.c',
  'model.c',
  'network.c',
  'operands.c',
  'quantized.c',
  'reference.c',
  'regions.c',
  'runner.c',
  'shrink.c',
  'steps.c',
  'unusual.c',
  c_args: guest_args,
  dependencies: keratin_internal_dep)
fuzz_graphs = executable('fuzz-graphs', 'main.c', 'worker.c', link_with: fuzz_lib,
  link_depends: guest, dependencies: keratin_internal_dep)
test('fuzz', fuzz_graphs, args: ['--count', '250', '--out', meson.current_build_dir()],
  timeout: 900, priority: 1)
test('fuzz models', fuzz_graphs, timeout: 900, priority: 1,
  args: ['--models', '--count', '8', '--out', meson.current_build_dir()])

# Graphs that once compiled wrongly, as small as they could be made.
test('regressions', fuzz_graphs, timeout: 300, args: files(
  'regressions/padding-that-fills-half-a-vector.ktg',
  'regressions/every-other-element-on-neon.ktg',
  'regressions/padding-between-quotients.ktg',
  'regressions/huge-sine-on-mingw.ktg',
  'regressions/outer-product-under-a-fold.ktg',
  'regressions/loop-split-by-an-empty-size.ktg',
  'regressions/empty-constant-reshaped-to-an-open-size.ktg',
  'regressions/relu-of-nan-on-helium.ktg',
  'regressions/scaled-conversion-on-helium.ktg',
  'regressions/scattered-store-on-helium.ktg',
  'regressions/guarded-gather-on-helium.ktg',
  'regressions/wide-indices-on-helium.ktg',
  'regressions/signaling-nan-to-an-integer-on-neon.ktg',
))

test('fuzz coverage', executable('test-coverage', 'coverage.c', link_with: fuzz_lib,
  dependencies: [keratin_internal_dep, criterion]), timeout: 300)
