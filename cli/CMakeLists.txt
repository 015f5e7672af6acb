file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(qexact ${sources})
target_link_libraries(qexact PRIVATE qexact_static)
set_target_properties(qexact PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
