#!/bin/sh
# Usage: bare_zero.sh INCLUDE_FOLDER COMPILER...
# A bare 0 for a kt_optional draws a warning without any flag, and nothing around it does.
include=$1
shift
compile() {
    printf '#include <keratin/keratin.h>\nvoid f(void) { (void)%s; }\n%s\n' "$1" "$2" |
        $compiler $3 -I "$include" -fsyntax-only -x c - 2>&1
}
compiler=$*
set -ex
compile 'KT_SORT(.axis = 0)' | grep -q 'warning.*braces'
compile 'KT_OPTIMIZER(.learning_rate = KT_SOME(1), .beta_1 = 0)' | grep -q 'warning.*braces'
compile 'KT_SORT(.axis = 0)' '' '-Wall -Werror' | grep -q 'error.*braces'
compile 'KT_SORT(.axis = 1)' '' -Werror >/dev/null
test -z "$(compile 'KT_SORT(.axis = KT_SOME(0))' '' '-Wall -Wextra -Wpedantic')"
test -z "$(compile 'KT_SORT(.axis = KT_SOME(0))' 'int own[2][2] = {1, 2, 3, 4};')"
