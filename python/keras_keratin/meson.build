files = [
  '__init__.py',
  'py.typed',
]
install = python_install + {'install_dir': site_packages / 'keras_keratin'}
foreach file : files
  python_package += fs.copyfile(file, kwargs: install)
endforeach
subdir('src')
