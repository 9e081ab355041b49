# Builds the README's first C program against the Keratin that Keratin_DIR names.
cmake_minimum_required(VERSION 3.18)
project(readme C)
find_package(Keratin REQUIRED)

file(READ ../../README.md page)
string(REGEX MATCH "```c\n([^`]*)```" block "${page}")
file(WRITE "${CMAKE_BINARY_DIR}/readme.c" "${CMAKE_MATCH_1}")

add_executable(readme "${CMAKE_BINARY_DIR}/readme.c")
target_link_libraries(readme Keratin::keratin)
add_custom_target(version ALL Keratin::command --version)
