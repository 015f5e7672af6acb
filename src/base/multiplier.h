/* Real numbers as fixed-point multipliers: Q in section 1.2 of docs/arithmetic.md. */
#ifndef QX_BASE_MULTIPLIER_H
#define QX_BASE_MULTIPLIER_H

#include "qexact/fixedpoint.h"

/* Q of a finite number, with no limit on the left shift. */
qx_multiplier qx_split_real(double real);

/* Q for a multiplier that will be applied, whose shift may be at most 30. */
qx_status qx_derive_multiplier(double real, qx_multiplier *multiplier, qx_message *why);

#endif
