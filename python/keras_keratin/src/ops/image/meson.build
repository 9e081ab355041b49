files = [
  '__init__.py',
  'color.py',
  'filters.py',
  'layout.py',
  'resizing.py',
  'warping.py',
]
install = python_install + {'install_dir': site_packages / 'keras_keratin/src/ops/image'}
foreach file : files
  python_package += fs.copyfile(file, kwargs: install)
endforeach
