#!/bin/sh
# Usage: compile_alone.sh INCLUDE_FOLDER COMPILER [FLAG...]
# Each public header compiles by itself, and twice over.
include=$1
shift
status=0
for header in "$include"/keratin/*.h; do
    name=keratin/${header##*/}
    printf '#include <%s>\n#include <%s>\n' "$name" "$name" |
        "$@" -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I "$include" - || status=1
done
exit $status
