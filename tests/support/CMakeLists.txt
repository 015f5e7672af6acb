# The library that every C test links, and the functions that declare tests.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC qexact_static)

# qx_add_test(NAME COMMAND word... [LABELS label...] [COST seconds] [option...])
#
# A test that exits with 77 is skipped, and first prints "skipped: REASON" for tools/check_skips.py.
# COST starts a long one early. These options say how it meets OpenCL:
#   OPTIMIZED_KERNELS   it computes enough to repay PoCL's optimizer, which compiles five times
#                       as slowly
#   SANITIZED_DEVICE    it keeps its device under sanitizers. They see only the host's code, which
#                       a few tests cover, so the others get none.
function(qx_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "OPTIMIZED_KERNELS;SANITIZED_DEVICE" COST
        "COMMAND;LABELS")
    add_test(NAME ${name} COMMAND ${test_COMMAND})
    set_tests_properties(${name} PROPERTIES LABELS "${test_LABELS}" SKIP_RETURN_CODE 77)
    if(test_COST)
        set_tests_properties(${name} PROPERTIES COST ${test_COST})
    endif()

    # PoCL would compile a kernel again for each size of work-group.
    set(environment POCL_WORK_GROUP_SPECIALIZATION=0 PYTHONPATH=${PROJECT_SOURCE_DIR}/tests)
    set(scratch ${PROJECT_BINARY_DIR}/tests/opencl-scratch)
    if(QEXACT_SANITIZE AND NOT test_SANITIZED_DEVICE)
        file(MAKE_DIRECTORY ${scratch}/no-drivers)
        list(APPEND environment OCL_ICD_VENDORS=${scratch}/no-drivers)
    elseif(test_OPTIMIZED_KERNELS)
        string(APPEND scratch -optimized)
        set_tests_properties(${name} PROPERTIES RESOURCE_LOCK optimized_kernels) # compile them once
    else()
        list(APPEND environment POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable)
    endif()
    if(QEXACT_SANITIZE AND test_SANITIZED_DEVICE)
        # Drivers never free some memory. test_opencl_faults counts the library's own.
        list(APPEND environment ASAN_OPTIONS=detect_leaks=0)

        # Mesa's Clover throws a C++ exception as it loads, which aborts a sanitized C program.
        if(EXISTS /etc/OpenCL/vendors/pocl.icd)
            list(APPEND environment OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd)
        endif()
    endif()
    list(APPEND environment QEXACT_CACHE_DIR=${scratch}/qexact POCL_CACHE_DIR=${scratch}/pocl)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
endfunction()

# Builds NAME.c and runs it. The rest is its arguments, then anything that qx_add_test() takes.
function(qx_add_c_test name)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE test_support)
    qx_add_test(${name} COMMAND ${name} ${ARGN})
endfunction()

# Likewise for NAME.py, whose argument is the qexact command. With -v it says why it skips.
function(qx_add_command_test name)
    if(Python3_FOUND)
        qx_add_test(${name} COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py
            $<TARGET_FILE:qexact> -v ${ARGN})
    endif()
endfunction()

function(qx_add_skipped_test name reason)
    qx_add_test(${name} COMMAND sh -c "echo \"skipped: ${reason}\" && exit 77")
endfunction()
