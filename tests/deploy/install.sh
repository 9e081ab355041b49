#!/usr/bin/env bash
# Usage: install.sh BUILD CASE
# Builds the project in consumer/ outside the checkout, in each way that Keratin can be found.
build=$(realpath "$1")
source "$(dirname "$0")/common.sh"

cp "$here"/consumer/* .
mv main.c.in main.c

# Installs under the scratch folder, and leaves $prefix there.
install_keratin() {
    meson install -C "$build" --no-rebuild --quiet --destdir "$scratch/root"
    prefix=$(dirname "$(find "$scratch/root" -type d -name bin)")
    export PKG_CONFIG_SYSROOT_DIR=$scratch/root PATH=$prefix/bin:$PATH
    PKG_CONFIG_PATH=$(find "$scratch/root" -type d -name pkgconfig)
    export PKG_CONFIG_PATH
}

with_pkg_config() {
    need pkg-config
    install_keratin
    cc save.c $(pkg-config --cflags --libs keratin) -o save
    LD_LIBRARY_PATH=$(dirname "$PKG_CONFIG_PATH") ./save line.ktg
    keratin compile line.ktg -o out/line --dim n=..8
    cc main.c -Iout out/line.o $(pkg-config --cflags --libs keratin-rt)
    ./a.out
    readelf -d a.out | grep NEEDED | all_match 'lib(c|m|pthread)\.so'

    sed -n '/^```c$/,/^```$/{/^```/!p}' "$here/../../docs/summaries.md" >watch.c
    cc watch.c $(pkg-config --cflags --libs keratin-summary) -o watch
    ./watch
    test -s logs/first/events.out.tfevents.*
    readelf -d watch | grep NEEDED | all_match 'libc\.so'
}

# The files are not where the build meant them to be, and pkg-config does not know them.
with_link_line() {
    meson install -C "$build" --no-rebuild --quiet --destdir "$scratch/it's moved"
    library=$(dirname "$(find "$scratch/it's moved" -name libkeratin-rt.a)")
    cc save.c -I"$here/../../include" -L"$library" -lkeratin -o save
    LD_LIBRARY_PATH=$library ./save line.ktg
    command=$(find "$scratch/it's moved" -path '*/bin/keratin')
    line=$("$command" compile line.ktg -o out/line --dim n=..8 | tail -n 1)
    PKG_CONFIG_LIBDIR=$scratch eval "$line"
    ./a.out
}

with_cmake() {
    need cmake
    install_keratin
    for more in "" WITH_RUNTIME; do
        cmake -B "cmake$more" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DMORE=$more
        cmake --build "cmake$more"
        "cmake$more/main"
    done
}

as_subproject() {
    mkdir subprojects
    ln -s "$here/../.." subprojects/keratin
    meson setup out --force-fallback-for=keratin -Dbuildtype=plain
    ninja -C out main
    out/main
}

set -x
"$2"
