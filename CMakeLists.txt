cmake_minimum_required(VERSION 3.16)

file(STRINGS include/qexact/status.h version_lines REGEX "#define QX_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(qexact VERSION ${version} LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(QEXACT_BUILD_TESTS "Build the tests and the kernel checker" ${top_level})
option(QEXACT_WERROR "Treat compiler warnings as errors" OFF)
set(QEXACT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction would fuse float operations whose separate roundings are part of the results.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow -Wvla
    $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes> $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
if(QEXACT_WERROR)
    add_compile_options(-Werror)
endif()
if(QEXACT_SANITIZE)
    add_compile_options(-fsanitize=${QEXACT_SANITIZE} -fno-sanitize-recover=all -g)
    add_link_options(-fsanitize=${QEXACT_SANITIZE})
endif()

add_subdirectory(src)
add_subdirectory(cli)
if(QEXACT_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(examples)
endif()
