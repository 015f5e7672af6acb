qx_add_c_test(test_loading ${digits}/model.tflite ${signatures})
qx_add_command_test(test_schema)
qx_add_command_test(test_ordinary_files)
qx_add_command_test(test_file_limits)
