# It has its own copy of half.c, which the compiler's shared library hides. A linker takes one.
summary_lib = static_library('keratin-summary', 'event.c', 'histogram.c', 'summary.c', '../half.c',
  include_directories: internal_includes,
  gnu_symbol_visibility: 'hidden',
  pic: true,
  install: true)
keratin_summary_dep = declare_dependency(link_with: summary_lib,
  include_directories: public_includes)
meson.override_dependency('keratin-summary', keratin_summary_dep)

import('pkgconfig').generate(name: 'keratin-summary',
  libraries: ['-L${libdir}', '-lkeratin-summary'],
  description: 'Scalars and histograms for TensorBoard')
