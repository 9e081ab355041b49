sources += files(
  'api.c',
  'function.c',
  'inspect.c',
  'state.c',
)
