. "${0%/*}/aarch64-linux.sh"
