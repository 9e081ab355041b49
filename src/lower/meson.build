sources += files(
  'element.c',
  'inlining.c',
  'lower.c',
  'narrow.c',
  'sorts.c',
)
