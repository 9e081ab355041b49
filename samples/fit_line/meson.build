fit_line = executable('fit_line', 'main.c', dependencies: keratin_dep)
