cmake_minimum_required(VERSION 3.21)
project(preamble_example CXX)

execute_process(COMMAND halbuild cmake-dir
  OUTPUT_VARIABLE halbuild_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(halbuild REQUIRED)
find_package(Vulkan REQUIRED)

halbuild_add_library(maps SPEC maps.yaml)

add_executable(averages main.cpp)
target_compile_features(averages PRIVATE cxx_std_17)
target_link_libraries(averages PRIVATE maps Vulkan::Vulkan)
target_include_directories(averages PRIVATE ../vulkan)
