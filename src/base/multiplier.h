#ifndef QX_BASE_MULTIPLIER_H
#define QX_BASE_MULTIPLIER_H

#include "qexact/fixedpoint.h"

/* Q of a finite number, with no limit on the left shift. */
qx_multiplier qx_split_real(double real);

/* Q for a multiplier that will be applied, which section 1.2 limits to a shift of 30. */
qx_status qx_derive_multiplier(double real, qx_multiplier *multiplier, qx_message *why);

#endif
