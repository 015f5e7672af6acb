/* NumPy's .npy format. */
#ifndef QX_CLI_NPY_H
#define QX_CLI_NPY_H

#include "array.h"

/* Reads an array of numbers or booleans: versions 1 to 3, either byte order, C or Fortran order.
 * `name` is for messages. The caller frees values->data, also after a failure. */
bool npy_read(FILE *stream, const char *name, array *values);

/* Writes version 1. Errors are left on the stream. */
void npy_write(FILE *stream, const array *values);

#endif
