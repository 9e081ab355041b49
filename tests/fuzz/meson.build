# AArch64 code runs in a guest under qemu, if there is one and a cross compiler.
guest_compiler = find_program('aarch64-linux-gnu-gcc', required: false)
guest_linker = find_program('aarch64-linux-gnu-ld', required: false)
guest_emulator = find_program('qemu-aarch64', required: false)
guest_settings = {'PATH': '', 'LINKER': '', 'EMULATOR': '', 'ROOT': ''}
guest = []
if (host_machine.cpu_family() != 'aarch64' and guest_compiler.found() and guest_linker.found()
    and guest_emulator.found())
  root = meson.project_source_root()
  guest = custom_target(output: 'fuzz-guest',
    input: ['guard.c', 'guest.c', 'runner.c', runtime_sources],
    depend_files: ['guard.h', 'guest.h', 'runner.h', root / 'runtime/abi.h',
      root / 'runtime/internal.h', root / 'include/keratin/runtime.h'],
    command: [guest_compiler, '-std=c17', '-D_POSIX_C_SOURCE=200809L', '-O1', '-rdynamic',
      '-I' + root, '-I' + root / 'include', '-I' + root / 'src', '@INPUT@', '-o', '@OUTPUT@',
      '-Wl,--no-as-needed', '-lm'],
    build_by_default: true)
  guest_settings = {'PATH': guest.full_path(), 'LINKER': guest_linker.full_path(),
    'EMULATOR': guest_emulator.full_path(), 'ROOT': '/usr/aarch64-linux-gnu'}
endif
guest_args = []
foreach name, value : guest_settings
  guest_args += '-DGUEST_@0@="@1@"'.format(name, value)
endforeach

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
  'regressions/outer-product-under-a-fold.ktg',
  'regressions/loop-split-by-an-empty-size.ktg',
  'regressions/empty-constant-reshaped-to-an-open-size.ktg',
))

test('fuzz coverage', executable('test-coverage', 'coverage.c', link_with: fuzz_lib,
  dependencies: [keratin_internal_dep, criterion]), timeout: 300)
