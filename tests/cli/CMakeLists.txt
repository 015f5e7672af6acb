qx_add_c_test(test_cli_formats)
target_link_libraries(test_cli_formats PRIVATE qexact_formats)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
    get_filename_component(name ${script} NAME_WE)
    qx_add_command_test(${name})
endforeach()
