#!/bin/sh
# Usage: cxx.sh CHECKOUT LIBRARY KERATIN COMPILER
# The macros work in C++: with the library, and through a generated header with no library at all.
set -e
include=$1/include here=$1/tests/headers library=$(realpath "$2") keratin=$(realpath "$3")
compile="$4 -O2 -Wall -Wextra -Wpedantic -Werror"
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"

for standard in c++11 c++20; do
    $compile -std=$standard -I "$include" "$here/literals.cpp" "$library" -pthread \
        -Wl,-rpath,"${library%/*}" -o literals
    ./literals
done

{
    echo '#include <keratin/keratin.h>'
    sed -n 's/^#define \(KT_[A-Z0-9_]*\)(\.\.\.) KT_OPTIONS.*/const void *any_\1 = \1();/p' \
        "$include"/keratin/*.h
} >every.cpp
grep -q KT_OPEN every.cpp
$compile -std=c++20 -I "$include" -fsyntax-only every.cpp

"$keratin" compile "$here/double.ktg" -o net --cpu native --with-runtime >/dev/null
cat >main.cpp <<'END'
#include "net.h"
int main() {
    const kt_open_options *options = KT_OPEN(.threads = 1);
    net *model = net_open(options);
    float x = 3, y = 0;
    bool fails = net_predict(model, &x, &y);
    net_close(model);
    return fails || y != 6;
}
END
cc -c keratin_rt.c
$compile -std=c++20 main.cpp net.o keratin_rt.o -pthread -o main
./main
