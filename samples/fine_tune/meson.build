fine_tune = executable('fine_tune', 'main.c', dependencies: [keratin_dep, training_dep])
