source "$here/apple.bash"
platform=ios
