op_kernels = files('kernels.c')
op_library = shared_module('vision_ops', 'ops.c', op_kernels,
  dependencies: [keratin_dep, libm], gnu_symbol_visibility: 'hidden')

generate_vision = executable('generate', 'generate.c', dependencies: keratin_dep)
vision = custom_target('vision', output: ['vision.o', 'vision.h'],
  command: [generate_vision, op_library, '@OUTDIR@/vision'])
vision_dep = declare_dependency(sources: [vision, op_kernels], include_directories: '.',
  dependencies: libm)

op_library_aot = executable('op_library_aot', 'main.c', dependencies: [vision_dep, keratin_rt_dep])
