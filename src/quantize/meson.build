sources += files('activations.c', 'find.c', 'graph.c', 'norms.c', 'samples.c', 'weights.c')
