sample_includes = include_directories('.')

# Loading data and the training loop, which need no compiler.
training_dep = declare_dependency(include_directories: sample_includes,
  link_with: static_library('training', 'board.c', 'dataset.c', 'training.c',
    dependencies: [zlib, keratin_summary_dep]),
  dependencies: keratin_summary_dep)

models_dep = declare_dependency(include_directories: sample_includes,
  link_with: static_library('models', 'convnet.c', dependencies: keratin_dep),
  dependencies: keratin_dep)

classifier_dep = declare_dependency(
  link_with: static_library('classifier', 'classifier.c', dependencies: keratin_dep),
  dependencies: [models_dep, training_dep])
