sources += files(
  'lexer.c',
  'literals.c',
  'load.c',
  'read.c',
  'save.c',
)
