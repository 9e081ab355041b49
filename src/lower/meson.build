sources += files(
  'element.c',
  'inlining.c',
  'lower.c',
  'sorts.c',
)
