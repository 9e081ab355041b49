fashion_mpi = executable('fashion_mpi', 'main.c', dependencies: [classifier_dep, keratin_mpi_dep])
