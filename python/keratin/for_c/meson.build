package = site_packages / 'keratin'

install_subdir(meson.project_source_root() / 'include',
  install_dir: package, install_tag: python_install['install_tag'])

# A wheel cannot hold a symbolic link, so -lkeratin finds a linker script.
fs.copyfile('libkeratin.ld', 'libkeratin.so', kwargs: install)

foreach name, archive : {'rt': runtime_lib, 'summary': summary_lib}
  custom_target(input: archive, output: 'libkeratin-@0@.a'.format(name),
    command: ['cp', '@INPUT@', '@OUTPUT@'],
    kwargs: install)
endforeach

# Not every meson-python applies install_rpath, so the linker is told too.
library_in_package = declare_dependency(link_args: '-Wl,-rpath,$ORIGIN/..')
executable('keratin',
  objects: keratin_command.extract_all_objects(recursive: false),
  dependencies: [keratin_dep, keratin_summary_dep, libm, library_in_package],
  install_rpath: '$ORIGIN/..',
  kwargs: python_install + {'install_dir': package / 'bin'})

from_cmake_folder = '${CMAKE_CURRENT_LIST_DIR}/..'
foreach file : ['KeratinConfig.cmake', 'KeratinConfigVersion.cmake']
  configure_file(input: meson.project_source_root() / 'cmake' / file + '.in', output: file,
    format: 'cmake@',
    configuration: {
      'bindir': from_cmake_folder / 'bin',
      'includedir': from_cmake_folder / 'include',
      'libdir': from_cmake_folder,
      'version': meson.project_version(),
    },
    kwargs: python_install + {'install_dir': package / 'cmake'})
endforeach
