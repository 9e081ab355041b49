files = [
  '__init__.py',
  'arithmetic.py',
  'common.py',
  'creation.py',
  'diagonals.py',
  'functions.py',
  'indexing.py',
  'logic.py',
  'products.py',
  'reductions.py',
  'shapes.py',
  'statistics.py',
  'transcendental.py',
]
install = python_install + {'install_dir': site_packages / 'keras_keratin/src/ops/numpy'}
foreach file : files
  python_package += fs.copyfile(file, kwargs: install)
endforeach
