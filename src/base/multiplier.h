/* Real numbers as fixed-point multipliers: Q in section 1.2 of docs/arithmetic.md. */
#ifndef QX_BASE_MULTIPLIER_H
#define QX_BASE_MULTIPLIER_H

#include "qexact/fixedpoint.h"

#include <stdbool.h>

enum {
    QX_MOST_STAGE_SHIFT = 30,
    QX_MOST_M64_SHIFT = 14 /* M64 shifts right by 15 less this, and rounds */
};

/* Q of a finite number, with no limit on the left shift. */
qx_multiplier qx_quantize_multiplier(double real);

/* Q for a multiplier that lowering will apply. It may be huge, or even infinite. Fails for a NaN.
 */
qx_status qx_derive_multiplier(double real, qx_multiplier *multiplier, qx_message *why);

/* Whether it is 2^30 or more in size, which no back end's output stage takes, and no reference's.
 * ops/requantize.h applies such a multiplier. */
static inline bool qx_multiplier_is_huge(qx_multiplier multiplier)
{
    return multiplier.shift > QX_MOST_STAGE_SHIFT;
}

#endif
