# The kernel checker, and tests of graphs, sessions, threads and linking.
file(GLOB checker_sources CONFIGURE_DEPENDS kernels/*.c)
add_executable(qexact-check-kernels ${checker_sources})
target_include_directories(qexact-check-kernels PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(qexact-check-kernels PRIVATE test_support)
set_target_properties(qexact-check-kernels PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_test(NAME check_kernels COMMAND qexact-check-kernels)
set_tests_properties(check_kernels PROPERTIES SKIP_RETURN_CODE 77)
