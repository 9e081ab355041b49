# scripts/test-targets runs these, since each target needs a toolchain of its own.
learner_ops = shared_library('learner-ops', 'ops.c', 'swap_columns.c', dependencies: keratin_dep)
executable('save-models', 'save_models.c', link_with: learner_ops, dependencies: deploy_models)
