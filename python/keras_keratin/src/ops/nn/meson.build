files = [
  '__init__.py',
  'activations.py',
  'attention.py',
  'blocks.py',
  'convolution.py',
  'ctc.py',
  'losses.py',
  'normalization.py',
  'pooling.py',
]
install = python_install + {'install_dir': site_packages / 'keras_keratin/src/ops/nn'}
foreach file : files
  python_package += fs.copyfile(file, kwargs: install)
endforeach
