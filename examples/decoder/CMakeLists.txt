cmake_minimum_required(VERSION 3.21)
project(decoder_example C)

execute_process(COMMAND halbuild cmake-dir
  OUTPUT_VARIABLE halbuild_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(halbuild REQUIRED)
find_package(Vulkan)
find_package(CUDAToolkit QUIET)

set(SIZES "" CACHE STRING "The spec's options for another model, such as layers=12")
halbuild_add_library(decoder SPEC decoder.yaml SET ${SIZES})

add_executable(generate generate.c)
target_compile_features(generate PRIVATE c_std_99)
target_link_libraries(generate PRIVATE decoder)
if(Vulkan_FOUND)
  target_compile_definitions(generate PRIVATE WITH_VULKAN)
  target_link_libraries(generate PRIVATE Vulkan::Vulkan)
endif()
if(TARGET CUDA::cuda_driver)
  target_compile_definitions(generate PRIVATE WITH_CUDA)
  target_link_libraries(generate PRIVATE CUDA::cuda_driver)
endif()
