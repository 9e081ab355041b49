runtime_deps = host_machine.system() == 'windows' ? [] : [libm, dependency('threads')]
runtime_has_threads = not get_option('openmp').disabled()

runtime_sources = files(
  'access.c',
  'array.c',
  'by_name.c',
  'checkpoint.c',
  'cores.c',
  'cpu.c',
  'dtype.c',
  'half.c',
  'instance.c',
  'json.c',
  'layout.c',
  'load.c',
  'options.c',
  'os.c',
  'os_threads.c',
  'philox.c',
  'pool.c',
  'print.c',
  'publish.c',
  'ranks.c',
  'safetensors.c',
  'shards.c',
  'store.c',
  'threads.c',
  'variables.c',
  'weights.c',
  # These come last, so that in the joined source the macros of windows.h reach no other file.
  'windows_files.c',
  'windows_threads.c',
)

# A microcontroller's runtime, which only its own compiler builds.
bare_sources = files('bare/instance.c', 'bare/load.c', 'bare/save.c', 'bare/text.c',
  'bare/variables.c', 'by_name.c', 'dtype.c', 'half.c', 'json.c', 'options.c')

# The compiler carries the runtime's source, to write it beside an object.
embedded_runtime = custom_target(output: 'embedded_runtime.c', input: runtime_sources,
  command: [find_program('python3'), files('amalgamate.py'), '@OUTPUT@',
    meson.project_source_root(), '@INPUT@', '--', bare_sources],
  depend_files: files('bare/bare.h', 'safetensors.h',
    'abi.h', 'array.h', 'by_name.h', 'for_compiler.h', 'internal.h', 'json.h', 'load.h',
    'shards.h', 'threads.h', '../include/keratin/base.h', '../include/keratin/literals.h',
    '../include/keratin/runtime.h'))

# Meson 1.0 links a library with flags that the linker of WebAssembly refuses.
if host_machine.cpu_family() == 'wasm32'
  keratin_rt_dep = declare_dependency(sources: runtime_sources,
    include_directories: [public_includes, include_directories('..')])
  meson.override_dependency('keratin-rt', keratin_rt_dep)
  subdir_done()
endif

runtime_lib = static_library('keratin-rt', runtime_sources,
  include_directories: internal_includes,
  c_args: runtime_has_threads ? '-D_REENTRANT' : '-DKT_RT_NO_THREADS',
  dependencies: runtime_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true,
  install: true)
keratin_rt_dep = declare_dependency(link_with: runtime_lib, include_directories: public_includes,
  dependencies: runtime_deps)
meson.override_dependency('keratin-rt', keratin_rt_dep)
