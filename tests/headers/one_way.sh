#!/usr/bin/env bash
# Usage: one_way.sh CHECKOUT
# Fails on an include that runs against the order in docs/architecture.md.
cd "$1" || exit
status=0

# may_include FOLDER OTHER... Every folder may have the public headers and the runtime's.
may_include() {
    local allowed
    allowed=$(IFS='|' && echo "${*:2}")
    grep -rnE --include='*.[ch]' '#include "\w+/' "$1" |
        grep -Ev "\"(keratin|runtime|${1##*/}${allowed:+|$allowed})/" && status=1
}

# only_in FOLDER PATTERN
only_in() {
    grep -rnE --include='*.[ch]' "$2" include runtime src | grep -v "^$1/" && status=1
}

may_include runtime
may_include src/support
may_include src/ir support
may_include src/frontend support ir
may_include src/target support
may_include src/rewrite support ir target
may_include src/loop support ir target
may_include src/lower support ir target loop
may_include src/schedule support ir target loop
may_include src/codegen support ir target loop
may_include src/driver support ir frontend target rewrite loop lower schedule codegen
may_include src/ktg support ir frontend
may_include src/quantize support ir frontend
may_include src/io support ir
may_include src/onnx support src/onnx # its generated header goes by the full path
may_include src/fit support ir frontend
may_include src/cli
only_in src/codegen '<llvm-c/'
only_in runtime '<omp\.h>|pragma omp'
only_in runtime/mpi '<mpi\.h>'
exit $status
