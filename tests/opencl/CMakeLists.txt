# The OpenCL runtime. Tests that need a device are reported as skipped on a machine without one.
if(NOT QEXACT_OPENCL OR NOT QEXACT_OPENCL_HEADERS)
    qx_add_skipped_test(test_opencl "this build has no OpenCL")
    return()
endif()

add_library(opencl_support STATIC faults.c fixture.c)
target_include_directories(opencl_support SYSTEM PUBLIC ${QEXACT_OPENCL_HEADERS})
target_link_libraries(opencl_support PUBLIC test_support)

function(qx_add_opencl_test name)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE opencl_support)
    qx_add_test(${name} COMMAND ${name} ${ARGN})
endfunction()

foreach(name buffers devices faults programs sessions)
    qx_add_opencl_test(test_opencl_${name} SANITIZED_DEVICE)
endforeach()
qx_add_opencl_test(test_opencl_enqueued_faults ${PROJECT_SOURCE_DIR}/tests/data/faults/failing_state.tflite
    SANITIZED_DEVICE)
qx_add_command_test(test_opencl_command)

# It stands in for the table of calls before a context has one, which takes the linker.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    qx_add_opencl_test(test_opencl_start)
    target_link_options(test_opencl_start PRIVATE -Wl,--wrap=qx_cl_load)
endif()
