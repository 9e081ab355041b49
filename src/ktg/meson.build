sources += files(
  'lexer.c',
  'literals.c',
  'load.c',
  'read.c',
  'rules.c',
  'save.c',
)
