fashion_jit = executable('fashion_jit', 'main.c', dependencies: classifier_dep)
