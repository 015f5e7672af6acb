#ifndef QX_BASE_MULTIPLIER_H
#define QX_BASE_MULTIPLIER_H

#include "qexact/fixedpoint.h"

/* Q of a finite number, with no limit on the left shift. */
qx_multiplier qx_split_real(double real);

#endif
