# main.c is for another machine: docs/platforms.md has the commands that build and run it.
executable('generate', 'generate.c', dependencies: keratin_dep)
