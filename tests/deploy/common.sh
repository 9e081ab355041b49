# What the shell tests share. Sourcing it moves to a scratch folder.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset CC

# Skips the test unless each tool is there.
need() {
    for tool; do
        command -v "$tool" >/dev/null || { echo "There is no $tool." && exit 77; }
    done
}

# Fails, and shows them, if any lines of the input do not match the pattern.
all_match() {
    if grep -Ev "$1"; then return 1; fi
}

# expect_failure PATTERN COMMAND...
expect_failure() {
    if "${@:2}" >failure.txt 2>&1; then return 1; fi
    grep -E "$1" failure.txt
}
