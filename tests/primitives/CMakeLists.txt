qx_add_c_test(test_binary64)
qx_add_c_test(test_exp)
