cmake_folder = get_option('libdir') / 'cmake' / 'Keratin'

# Paths go through the package's own folder, so that an installed copy may move.
to_prefix = []
foreach part : cmake_folder.split('/')
  to_prefix += '..'
endforeach
from_package = '${CMAKE_CURRENT_LIST_DIR}' / '/'.join(to_prefix)
prefix = cmake_folder.startswith('/') ? get_option('prefix') : from_package

configure_file(input: 'KeratinConfig.cmake.in', output: 'KeratinConfig.cmake',
  format: 'cmake@',
  configuration: {
    'bindir': prefix / get_option('bindir'),
    'includedir': prefix / get_option('includedir'),
    'libdir': prefix / get_option('libdir'),
  },
  install_dir: cmake_folder,
  install_tag: 'devel')
configure_file(input: 'KeratinConfigVersion.cmake.in', output: 'KeratinConfigVersion.cmake',
  format: 'cmake@',
  configuration: {'version': meson.project_version()},
  install_dir: cmake_folder,
  install_tag: 'devel')
