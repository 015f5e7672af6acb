/* Converting a caller's floats to the type of a model's input. */
#ifndef QX_RUNTIME_CONVERT_H
#define QX_RUNTIME_CONVERT_H

#include "qexact/inputs.h"

/* Whether qx_array_convert() makes a tensor's type from `type`. */
bool qx_can_convert(qx_type type, const qx_tensor *tensor);

/* Puts an array's name, if it has one, before the message of a failure. Returns `status`. */
qx_status qx_array_report(const qx_array *array, qx_status status, qx_message *why);

#endif
