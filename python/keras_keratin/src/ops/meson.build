files = [
  '__init__.py',
  'control.py',
  'core.py',
  'fourier.py',
  'linalg.py',
  'math.py',
]
install = python_install + {'install_dir': site_packages / 'keras_keratin/src/ops'}
foreach file : files
  python_package += fs.copyfile(file, kwargs: install)
endforeach
subdir('nn')
subdir('numpy')
subdir('image')
