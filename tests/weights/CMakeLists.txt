# The store of packed weights: what it holds, counted through the allocator.
qx_add_c_test(test_store)
qx_add_c_test(test_shared_weights ${PROJECT_SOURCE_DIR}/tests/data/faults/free_length.tflite)
if(QEXACT_THREADS)
    qx_add_c_test(test_planning_threads)
endif()
