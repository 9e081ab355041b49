# Set-up that the scripts share. Sourcing it moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Tests and benchmarks neither read nor fill the user's cache of compiled code.
export KERATIN_CACHE=off

build_packages=(gcc libc6-dev pkgconf meson ninja-build llvm-19-dev libcriterion-dev zlib1g-dev)
build_packages+=(libzip-dev libonnx-dev libprotobuf-c-dev protobuf-c-compiler)
# What the tests of objects and of installing use, and skip without.
deploy_packages=(cmake gfortran llvm-19 qemu-user)
[[ $(uname -m) == aarch64 ]] || deploy_packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
mpi_packages=(libopenmpi-dev openmpi-bin)
python_packages=("keras==3.16.*" numpy safetensors cffi pytest tensorboard ruff==0.14.0 mypy==1.18.2)
python_packages+=(onnx==1.24.0 onnxruntime==1.32.0)
wheel_packages=(auditwheel meson-python patchelf "pip>=23.1" wheel)
# What scripts/bench, scripts/keras-peers and scripts/onnx-models compare with.
peer_packages=(numpy jax torch onnx onnxruntime "keras==3.16.*" cffi pytest)
peer_packages+=(huggingface_hub onnxscript timm torchvision transformers openvino scikit-learn skl2onnx)

# Installs those of the given Debian packages that are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "There is no dpkg here, so make sure that you have your system's form of: $*"
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing with apt-get: ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# make_venv FOLDER PACKAGE... makes a virtual environment, unless it has those packages already.
make_venv() {
    local folder=$1 stamp=$1/keratin-packages python=/usr/bin/python3
    shift
    [[ -f $stamp && $(<"$stamp") == "$*" ]] && return
    install_packages python3-venv
    echo "Installing into $folder with pip: $*"
    [[ -x $python ]] || python=python3
    [[ -x $folder/bin/pip ]] || "$python" -m venv "$folder"
    "$folder/bin/pip" install --quiet "$@"
    # OpenVINO runs without this package, which would report on its use.
    [[ " $* " != *" openvino "* ]] || "$folder/bin/pip" uninstall --quiet --yes openvino-telemetry
    echo "$*" >"$stamp"
}

# Makes .venv, for the Python tests and the linters.
install_python_packages() {
    make_venv .venv "${python_packages[@]}"
}

# configure FOLDER [OPTION...]. A folder that exists is configured again, to find what is new.
configure() {
    local again=()
    [[ -f $1/build.ninja ]] && again=(--reconfigure)
    meson setup "${again[@]}" "$@"
}

# count_tests FOLDER COMMAND... runs a command that tests FOLDER, and ends with the totals.
count_tests() {
    local log=$1/meson-logs/testlog.json status=0
    rm -f "$log"
    "${@:2}" || status=$?
    [[ -f $log ]] && python3 scripts/count_tests.py "$log"
    return "$status"
}
