cmake_minimum_required(VERSION 3.16)
project(consumer C)
find_package(Keratin 0.1 REQUIRED)

add_executable(save save.c)
target_link_libraries(save Keratin::keratin)
add_custom_command(OUTPUT line.ktg COMMAND save line.ktg DEPENDS save)

keratin_add_model(line "${CMAKE_CURRENT_BINARY_DIR}/line.ktg" ${MORE} OPTIONS --dim n=..8)
add_executable(main main.c)
target_link_libraries(main line)
