sources += files('activations.c', 'errors.c', 'find.c', 'graph.c', 'norms.c', 'samples.c',
  'weights.c')
