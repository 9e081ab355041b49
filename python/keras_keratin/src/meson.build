files = [
  '__init__.py',
  'checkpoint.py',
  'data_sizes.py',
  'dispatch.py',
  'distributed.py',
  'dtypes.py',
  'export.py',
  'exported.py',
  'function.py',
  'generation.py',
  'gradients.py',
  'labels.py',
  'layer.py',
  'open_sizes.py',
  'program.py',
  'quantizers.py',
  'random.py',
  'rnn.py',
  'scopes.py',
  'signature.py',
  'step.py',
  'storage.py',
  'streaming.py',
  'tensor.py',
  'tensorboard.py',
  'trace.py',
  'trainer.py',
  'variable.py',
  'version.py',
]
install = python_install + {'install_dir': site_packages / 'keras_keratin/src'}
foreach file : files
  python_package += fs.copyfile(file, kwargs: install)
endforeach
subdir('ops')
