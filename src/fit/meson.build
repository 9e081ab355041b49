sources += files(
  'examples.c',
  'objective.c',
  'prepare.c',
  'resume.c',
  'steps.c',
)
