fashion_lstm = executable('fashion_lstm', 'main.c', dependencies: classifier_dep)
