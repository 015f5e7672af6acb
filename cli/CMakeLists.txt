option(QEXACT_IMAGES "Let the command read JPEG and PNG, if libjpeg and libpng are found" ON)
option(QEXACT_CSV "Let the command read CSV tables, if libcsv is found" ON)

# The parsers are a library of their own, so that they can be tested and fuzzed without the command.
file(GLOB parser_sources CONFIGURE_DEPENDS common/*.c formats/*.c)
add_library(qexact_formats STATIC ${parser_sources})
target_include_directories(qexact_formats PUBLIC .)
find_package(Iconv REQUIRED) # a part of the C library on Linux
target_link_libraries(qexact_formats PUBLIC qexact_static Iconv::Iconv)
# GCC takes json_write() for printf(), where a string cannot be NULL.
target_compile_options(qexact_formats PUBLIC $<$<C_COMPILER_ID:GNU>:-Wno-format-overflow>)

# Linking is tried, because a cross or static build can find a library that it cannot use.
include(CheckSymbolExists)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
function(qx_use_library wanted package symbol headers)
    find_package(${package} QUIET)
    if(${wanted} AND ${package}_FOUND)
        set(CMAKE_REQUIRED_LIBRARIES ${package}::${package} m)
        set(CMAKE_REQUIRED_QUIET ON)
        check_symbol_exists(${symbol} "${headers}" QEXACT_LINKS_${package})
    endif()
    if(${wanted} AND ${package}_FOUND AND QEXACT_LINKS_${package})
        target_compile_definitions(qexact_formats PRIVATE QX_HAVE_${package})
        target_link_libraries(qexact_formats PRIVATE ${package}::${package})
    else()
        message(STATUS "The command will not read ${package} files")
    endif()
endfunction()
qx_use_library(QEXACT_IMAGES JPEG jpeg_read_header "stdio.h;jpeglib.h")
qx_use_library(QEXACT_IMAGES PNG png_read_info png.h)
qx_use_library(QEXACT_CSV CSV csv_init csv.h)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${parser_sources})
add_executable(qexact ${sources})
target_link_libraries(qexact PRIVATE qexact_formats)
set_target_properties(qexact PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
