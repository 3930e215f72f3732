cmake_minimum_required(VERSION 3.21)
project(named_example CXX)

execute_process(COMMAND halbuild cmake-dir
  OUTPUT_VARIABLE halbuild_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(halbuild REQUIRED)

set(WIDTH 64 CACHE STRING "The size of a workgroup")
halbuild_add_library(shaders SPEC shaders.yaml SET width=${WIDTH})
get_target_property(integer_dot shaders HALBUILD_OPTION_integer_dot)
message(STATUS "integer dot products: ${integer_dot}")

add_executable(report main.cpp)
target_link_libraries(report PRIVATE shaders)
