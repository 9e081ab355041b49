fashion_transformer = executable('fashion_transformer', 'main.c', dependencies: [classifier_dep, libm])
