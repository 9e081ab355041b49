sources += files(
  'target.c',
)
