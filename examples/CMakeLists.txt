# Builds <name>.c as example_<name>. Its test passes if it prints exactly the remaining arguments,
# a line each. They are worked out from docs/arithmetic.md, or by the reference, and not by Qexact.
function(qx_add_example name)
    add_executable(example_${name} ${name}.c)
    target_link_libraries(example_${name} PRIVATE qexact_static)
    if(QEXACT_BUILD_TESTS)
        list(JOIN ARGN "\n" expected)
        add_test(NAME example_${name} COMMAND example_${name})
        set_tests_properties(example_${name} PROPERTIES
            LABELS examples PASS_REGULAR_EXPRESSION "^${expected}\n$")
    endif()
endfunction()

qx_add_example(gemmlowp "row 0: 159 42 171" "row 1: 10 106 185")
qx_add_example(add "row 0: -115 -10 22 127" "row 1: -58 32 20 123")
qx_add_example(softmax
    "class 0: 17/256" "class 1: 1/256" "class 2: 156/256" "class 3: 73/256" "class 4: 8/256")
qx_add_example(qlstm
    "step 0: output 40 11, cell 919 193"
    "step 1: output 13 29, cell 409 1753"
    "step 2: output 36 -23, cell 728 -790")
qx_add_example(model "digit 3, with probability 0.977")
target_compile_definitions(example_model PRIVATE
    MODEL_PATH="${CMAKE_CURRENT_SOURCE_DIR}/digits/model.tflite")
