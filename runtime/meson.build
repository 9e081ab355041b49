openmp = dependency('openmp', required: get_option('openmp'))

runtime_lib = static_library('keratin-rt', files(),
  include_directories: internal_includes,
  dependencies: [libm, openmp],
  gnu_symbol_visibility: 'hidden',
  pic: true)
keratin_rt_dep = declare_dependency(link_with: runtime_lib, include_directories: public_includes,
  dependencies: [libm, openmp])
