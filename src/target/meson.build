sources += files(
  'platform.c',
  'target.c',
)
