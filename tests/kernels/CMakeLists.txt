file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(qexact-check-kernels ${sources})
target_link_libraries(qexact-check-kernels PRIVATE test_support)
set_target_properties(qexact-check-kernels PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
qx_add_test(check_kernels COMMAND qexact-check-kernels COST 25)
