source "$here/apple.bash"
platform=macos

more_tests() {
    dylib
}
