#[[
halbuild_add_library(<name> [OBJECT] SPEC <file> [SET <option>=<value>...] [OPTIONS <flag>...]
                     [DEPENDS <file or target>...])

Adds the library target <name>, which has what the spec's `embed`, `render` and `formats: [static]`
write, and the spec's functions. With OBJECT, the sources make an object library and not a static
one.
SET gives values to the spec's options.
OPTIONS go to `halbuild build`, and may have generator expressions. DEPENDS are made first, such as
a header that a kernel includes.
The target's property HALBUILD_PACKAGE is the path of the .halpkg, and HALBUILD_OPTION_<option>
is an option's value, be it set or probed.

Set HALBUILD_EXECUTABLE to use another halbuild than the one that this file came with.
#]]

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(halbuild_FOUND FALSE)
  set(halbuild_NOT_FOUND_MESSAGE "halbuild needs CMake 3.21 or later")
  return()
endif()
cmake_policy(VERSION 3.21...4.0)

# This file is in <prefix>/lib/python3.x/site-packages/halbuild/cmake, unless it is in a checkout.
find_program(HALBUILD_EXECUTABLE halbuild HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin"
  NO_CMAKE_FIND_ROOT_PATH REQUIRED)

function(halbuild_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg OBJECT SPEC "SET;OPTIONS;DEPENDS")
  if(NOT arg_SPEC OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: halbuild_add_library(<name> [OBJECT] SPEC <file> "
      "[SET <option>=<value>...] [OPTIONS <flag>...] [DEPENDS <item>...])")
  endif()
  list(TRANSFORM arg_SET PREPEND "--set=")
  list(APPEND arg_OPTIONS ${arg_SET})
  cmake_path(ABSOLUTE_PATH arg_SPEC NORMALIZE OUTPUT_VARIABLE spec)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/halbuild/${name}")
  set(request "${spec}" --output "${folder}" ${arg_OPTIONS})

  _halbuild_without_expressions(known ${arg_OPTIONS})
  execute_process(COMMAND "${HALBUILD_EXECUTABLE}" c-files --json "${spec}" --output "${folder}" ${known}
    WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
    OUTPUT_VARIABLE json RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "halbuild cannot read ${spec}")
  endif()
  string(JSON prefix GET "${json}" 0 prefix)
  string(JSON package GET "${json}" 0 package)
  _halbuild_json_list(specs "${json}" specs)
  _halbuild_json_list(files "${json}" files)
  _halbuild_json_list(rendered "${json}" rendered)
  if(NOT files)
    message(FATAL_ERROR "${spec} makes nothing for C: add `embed: c` or `render`, "
      "or give an llvm-cpu target `formats: [static]`")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${specs})

  _halbuild_add_build(${name}_halbuild "${folder}" "${request}" "${files};${package}" "${arg_DEPENDS}")

  set(sources "${files}")
  list(FILTER sources INCLUDE REGEX "\\.(c|cc|cpp|cxx)$")
  foreach(source IN LISTS sources)
    set(macro "${prefix}_BLOB_PATH")
    if(source MATCHES "_constants\\.c$")
      set(macro "${prefix}_constants_BLOB_PATH")
    endif()
    # The source would find its data by __FILE__, which -ffile-prefix-map changes.
    if(NOT source IN_LIST rendered)
      set_property(SOURCE "${source}" PROPERTY COMPILE_DEFINITIONS "${macro}=\"${source}.bin\"")
    endif()
    if(NOT CMAKE_C_COMPILER_LOADED)
      set_property(SOURCE "${source}" PROPERTY LANGUAGE CXX)
    elseif(NOT CMAKE_CXX_COMPILER_LOADED AND NOT source MATCHES "\\.c$")
      message(FATAL_ERROR "${spec} renders C++: add CXX to the project's languages")
    endif()
  endforeach()
  if(sources)
    set(kind STATIC)
    if(arg_OBJECT)
      set(kind OBJECT)
    endif()
    add_library(${name} ${kind} ${sources})
    set(scope PUBLIC)
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
    # GCC's LTO objects do not list the symbols that assembly defines, so an archive would hide them.
    target_compile_options(${name} PRIVATE
      "$<$<OR:$<COMPILE_LANG_AND_ID:C,GNU>,$<COMPILE_LANG_AND_ID:CXX,GNU>>:-fno-lto>")
  else()
    add_library(${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  add_dependencies(${name} ${name}_halbuild)
  target_include_directories(${name} ${scope} "$<BUILD_INTERFACE:${folder}/c>")
  if(rendered)  # The same goes for rendered files, which the user's own sources may include.
    target_compile_definitions(${name} ${scope} "$<BUILD_INTERFACE:${prefix}_BLOB_FOLDER=\"${folder}/c\">")
  endif()
  set_target_properties(${name} PROPERTIES HALBUILD_PACKAGE "${package}")
  _halbuild_set_options(${name} "${json}")

  if(UNIX AND "${folder}/c/${prefix}_functions.c" IN_LIST files)
    target_link_libraries(${name} PRIVATE -lm) # A plain `m` could be the name of a target.
  endif()
  if("${folder}/c/${prefix}_cpu.h" IN_LIST files)
    _halbuild_platform(platform triple)
    set(archive "${folder}/c/lib${prefix}_${platform}.a")
    if(NOT archive IN_LIST files)
      message(FATAL_ERROR "${spec} has no `static` target for ${platform}: "
        "add one with `triple: ${triple}`")
    endif()
    target_link_libraries(${name} ${scope} "$<BUILD_INTERFACE:${archive}>")
    if(CMAKE_SYSTEM_NAME STREQUAL "Linux") # Before glibc 2.34, threads were a library of their own.
      target_link_libraries(${name} ${scope} pthread)
    endif()
  endif()
endfunction()

# The command's output is a stamp. Its real outputs keep their times unless their contents change.
function(_halbuild_add_build target folder request outputs depends)
  set(stamp "${folder}/stamp")
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    # Make does not miss a deleted byproduct. It does run whatever depends on a missing file.
    foreach(output IN LISTS outputs)
      add_custom_command(OUTPUT "${output}" COMMAND "" COMMENT "")
    endforeach()
    list(APPEND depends ${outputs})
    set(outputs "")
  endif()
  add_custom_command(
    OUTPUT "${stamp}"
    BYPRODUCTS ${outputs}
    COMMAND "${HALBUILD_EXECUTABLE}" build "${request}" --stamp "${stamp}" --depfile "${stamp}.d"
    DEPFILE "${stamp}.d"
    DEPENDS ${depends}
    COMMENT "Building kernels with halbuild"
    COMMAND_EXPAND_LISTS USES_TERMINAL VERBATIM)
  add_custom_target(${target} DEPENDS "${stamp}")
endfunction()

# Generator expressions have no values until CMake has configured. This leaves out each option that
# has one, and any flag just before it, whose value it may be. An expression may span list items.
function(_halbuild_without_expressions result)
  set(text "${ARGN}")
  set(last "")
  string(ASCII 1 mark)
  while(NOT text STREQUAL last)
    set(last "${text}")
    string(REGEX REPLACE "\\$<[^<>]*>" "${mark}" text "${text}")
  endwhile()
  string(REGEX REPLACE "(;-[^;=${mark}]*)?;[^;]*${mark}[^;]*" "" text ";${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(_halbuild_json_list result json key)
  set(items "")
  set(index 0)
  string(JSON count LENGTH "${json}" 0 ${key})
  while(index LESS count)
    string(JSON item GET "${json}" 0 ${key} ${index})
    list(APPEND items "${item}")
    math(EXPR index "${index} + 1")
  endwhile()
  set(${result} "${items}" PARENT_SCOPE)
endfunction()

function(_halbuild_set_options target json)
  set(index 0)
  string(JSON count LENGTH "${json}" 0 options)
  while(index LESS count)
    string(JSON option MEMBER "${json}" 0 options ${index})
    string(JSON value GET "${json}" 0 options ${option})
    set_property(TARGET ${target} PROPERTY HALBUILD_OPTION_${option} "${value}")
    math(EXPR index "${index} + 1")
  endwhile()
endfunction()

# The end of the archive's name for the system that is built for, and a triple that gives it.
function(_halbuild_platform platform triple)
  set(name "${CMAKE_SYSTEM_PROCESSOR}")
  if(APPLE AND CMAKE_OSX_ARCHITECTURES MATCHES ";")
    message(FATAL_ERROR "halbuild's static libraries have one architecture each: "
      "build once for each of CMAKE_OSX_ARCHITECTURES, and join the results with lipo")
  elseif(APPLE AND CMAKE_OSX_ARCHITECTURES)
    set(name "${CMAKE_OSX_ARCHITECTURES}")
  elseif(CMAKE_SYSTEM_NAME STREQUAL "iOS" AND NOT name)
    set(name arm64)
  endif()
  string(TOLOWER "${name}" name)
  string(REPLACE amd64 x86_64 name "${name}")
  string(REPLACE arm64 aarch64 name "${name}")
  if(CMAKE_SYSTEM_NAME STREQUAL "Android")
    set(ends _android linux-android)
  elseif(CMAKE_SYSTEM_NAME STREQUAL "Darwin")
    set(ends _macos apple-macos)
  elseif(CMAKE_SYSTEM_NAME STREQUAL "iOS" AND CMAKE_OSX_SYSROOT MATCHES "[Ss]imulator")
    set(ends _ios-simulator apple-ios-simulator)
  elseif(CMAKE_SYSTEM_NAME STREQUAL "iOS")
    set(ends _ios apple-ios)
  elseif(CMAKE_SYSTEM_NAME STREQUAL "Windows")
    set(ends _windows windows)
  else()
    set(ends "" linux-gnu)
  endif()
  list(GET ends 0 platform_end)
  list(GET ends 1 triple_end)
  set(${platform} "${name}${platform_end}" PARENT_SCOPE)
  set(${triple} "${name}-${triple_end}" PARENT_SCOPE)
endfunction()
