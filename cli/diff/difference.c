#include "diff.h"

#include <math.h>

void difference_add(difference *found, const qx_tensor *tensor, const array *ours, uint8_t *theirs)
{
    size_t size = qx_type_size(ours->type), count = ours->bytes / size;
    const array other = {.type = ours->type, .data = theirs};
    qx_type type = tensor->type;
    found->can_saturate =
        (type == QX_INT8 || type == QX_UINT8 || type == QX_INT16) && tensor->scale != 0;
    double high = type == QX_INT16 ? INT16_MAX : type == QX_INT8 ? INT8_MAX : UINT8_MAX;
    double low = type == QX_UINT8 ? 0 : -high - 1;
    if (low == tensor->zero_point) /* that end means 0, as after a ReLU */
        low = -INFINITY;
    bool equal = memcmp(ours->data, theirs, ours->bytes) == 0;
    for (size_t i = 0; i < count; i++) {
        double value = array_element(ours, i);
        found->saturated += found->can_saturate && (value == low || value == high);
        if (equal || memcmp(ours->data + i * size, theirs + i * size, size) == 0)
            continue;
        double error = fabs(value - array_element(&other, i));
        error = isnan(error) ? INFINITY : error;
        found->differing++;
        found->total_error += error;
        found->largest_error = fmax(found->largest_error, error);
    }
    found->elements += count;
    found->compared = true;
}
