cmake_minimum_required(VERSION 3.21)
project(cpu_example C)

execute_process(COMMAND halbuild cmake-dir
  OUTPUT_VARIABLE halbuild_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(halbuild REQUIRED)

halbuild_add_library(rows SPEC rows.yaml)

add_executable(normalise main.c)
target_compile_features(normalise PRIVATE c_std_99)
target_link_libraries(normalise PRIVATE rows m)
