if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    qx_add_skipped_test(link "this needs Linux")
    return()
endif()

qx_add_test(shared_exports COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/shared_exports.sh
    ${PROJECT_SOURCE_DIR} $<TARGET_FILE:qexact_shared> ${CMAKE_NM})

if(QEXACT_SANITIZE)
    qx_add_skipped_test(static_link "this library needs a sanitizer's runtime")
elseif(CMAKE_CROSSCOMPILING)
    qx_add_skipped_test(static_link "this library is for another machine")
else()
    qx_add_test(static_link COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/static_link.sh
        ${PROJECT_SOURCE_DIR} $<TARGET_FILE:qexact_static>)
endif()
