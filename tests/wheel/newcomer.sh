# What a newcomer does with the wheel and with the archive. scripts/test-wheel runs this in a
# minimal Debian tree, in a folder that holds them both.
set -euo pipefail

if find /usr -iname '*llvm*.so*' -o -name 'libzip*' -o -name 'libprotobuf*' | grep .; then
    echo "This system has libraries that the wheel should bring itself." >&2
    exit 1
fi

# try_readme FLAG... builds and runs the README's first C program.
try_readme() {
    sed -n '/^```c$/,/^```$/{/^```c$/d;/^```$/q;p}' README.md >readme.c
    cc readme.c "$@" -o readme
    ./readme | grep -Fx "y = 2.00x + 1.00"
}

# try_onnx FLAG... compiles affine.onnx with the `keratin` on PATH, and calls it.
try_onnx() {
    rm -rf affine
    keratin compile affine.onnx -o affine/affine | tee report
    cat >main.c <<'END'
#include "affine.h"
#include <stdio.h>

int main(void) {
    affine *m = affine_open(NULL);
    float y[2];
    if (!m || affine_predict(m, (float[]){1, 2}, y)) return 1;
    printf("%g %g\n", y[0], y[1]);
}
END
    cc main.c -Iaffine affine/affine.o "$@" -o call_affine
    ./call_affine | grep -Fx "7.5 9.5"
    eval "$(tail -n 1 report) -o by_link_line"
    ./by_link_line | grep -Fx "7.5 9.5"
}

echo "-- The wheel"
python3 -m venv --without-pip venv
source venv/bin/activate
python "$(echo wheels/pip-*.whl)/pip" install --quiet --no-compile --no-index --find-links wheels \
    "keras-keratin[keras,onnx]"
KERAS_BACKEND=keratin python try_model.py
python write_affine.py
try_onnx $(python -m keratin --cflags --runtime-libs)
try_readme $(python -m keratin --cflags --libs)

echo "-- The README and the tutorial, as written"
bash onnx.sh
python follow.py README.md
gunzip ./*-ubyte.gz
python follow.py tutorial.md

library=$(echo venv/lib/*/site-packages/keratin/libkeratin.so.0)
if nm -D --defined-only "$library" | grep -v ' kt_'; then
    echo "The library exports more than its API." >&2
    exit 1
fi
deactivate
rm -r venv

echo "-- The archive"
mkdir moved
tar -C moved --strip-components=1 -xf keratin-*.tar.gz
PATH=$PWD/moved/bin:$PATH
try_onnx -Imoved/include -Lmoved/lib -lkeratin-rt -lm -pthread
try_readme -Imoved/include -Lmoved/lib -lkeratin "-Wl,-rpath,$PWD/moved/lib"

# One target for each of LLVM's back ends.
for target in x86_64-linux aarch64-linux armv7-linux riscv64-linux wasm32; do
    keratin compile affine.onnx -o "$target/affine" --target "$target" >/dev/null
    test -s "$target/affine.o"
done
