/* Computing a primitive's samples at once. */
#ifndef QX_PRIMITIVES_SAMPLES_H
#define QX_PRIMITIVES_SAMPLES_H

#include "primitives/primitive.h"

/* Makes the samples part of the primitive's own outermost axis, so that it has only one. Leaves it
 * as it is if the strides do not allow that. */
void qx_merge_samples(qx_primitive *primitive);

#endif
