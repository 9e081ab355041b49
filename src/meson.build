# Meson's own llvm dependency needs a C++ compiler, which this project does not.
llvm_configs = [get_option('llvm_config')]
if llvm_configs == ['']
  llvm_configs = ['llvm-config-19', 'llvm-config-20', 'llvm-config-21', 'llvm-config-22',
    'llvm-config']
endif
llvm_config = find_program(llvm_configs, version: '>=19')
llvm_rpath = ''
if get_option('static_llvm')
  # The back ends are those that codegen/machine.c sets up.
  llvm_link_args = run_command(llvm_config, '--link-static', '--ldflags', '--libs', 'orcjit',
    'passes', 'x86codegen', 'aarch64codegen', 'armcodegen', 'riscvcodegen', 'webassemblycodegen',
    check: true).stdout().split()
  llvm_link_args += ['-l:libstdc++.a', '-l:libzstd.a', '-lz', '-lrt', '-static-libgcc',
    '-Wl,--gc-sections']
else
  llvm_link_args = run_command(llvm_config, '--link-shared', '--ldflags', '--libs',
    check: true).stdout().split()
  # The loader finds a distribution's own LLVM. Any other needs a path.
  llvm_libdir = run_command(llvm_config, '--libdir', check: true).stdout().strip()
  if not llvm_libdir.startswith('/usr/lib')
    llvm_rpath = llvm_libdir
    llvm_link_args += '-Wl,-rpath,' + llvm_rpath
  endif
endif
llvm = declare_dependency(link_args: llvm_link_args,
  compile_args: ['-isystem', run_command(llvm_config, '--includedir', check: true).stdout().strip()])

sources = []
foreach folder : [
  'support', 'ir', 'frontend', 'target', 'rewrite', 'loop', 'lower', 'schedule', 'codegen', 'driver',
  'ktg', 'quantize', 'io', 'onnx', 'fit',
]
  subdir(folder)
endforeach

compiler_deps = [llvm, libm, dependency('threads'), cc.find_library('dl', required: false)]
compiler_deps += [dependency('libzip')] + onnx_deps

# The tests link this one, to reach what the shared library hides.
compiler_lib = static_library('keratin-internal', sources,
  include_directories: internal_includes,
  dependencies: compiler_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true)
keratin_internal_dep = declare_dependency(link_with: [compiler_lib, runtime_lib],
  include_directories: internal_includes, dependencies: compiler_deps)

keratin_lib = shared_library('keratin',
  link_whole: [compiler_lib, runtime_lib],
  dependencies: compiler_deps,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  soversion: 0,
  install_rpath: llvm_rpath,
  install: true)
keratin_dep = declare_dependency(link_with: keratin_lib, include_directories: public_includes)
meson.override_dependency('keratin', keratin_dep)

subdir('cli')
