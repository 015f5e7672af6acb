#include "ops/known.h"

#include "primitives/routines/routine.h"

qx_status qx_input_integers(const qx_node *node, size_t index, const char *name, int64_t *values,
                            size_t capacity, size_t *count)
{
    const qx_tensor *tensor = qx_input(node, index);
    const uint8_t *data = qx_input_data(node, index);
    *count = qx_shape_elements(&tensor->shape);
    if (*count > capacity)
        return QX_FAIL(node->why, QX_INVALID, "%s has %zu elements, expected at most %zu", name,
                       *count, capacity);
    if (*count && !data)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "%s is not known until the model runs", name);
    for (size_t i = 0; i < *count; i++)
        values[i] = qx_get_wide(data, i, tensor->type);
    return QX_OK;
}

qx_status qx_input_list(const qx_node *node, size_t index, const char *name, int64_t *values,
                        size_t count)
{
    size_t found = qx_shape_elements(&qx_input(node, index)->shape);
    if (found != count)
        return QX_FAIL(node->why, QX_INVALID, "%s has %zu elements, expected %zu", name, found,
                       count);
    return qx_input_integers(node, index, name, values, count, &found);
}

qx_status qx_input_sizes(const qx_node *node, size_t index, const char *name, int least,
                         size_t *sizes, size_t count)
{
    int64_t values[2 * QX_MAX_RANK] = {0};
    QX_TRY(qx_input_list(node, index, name, values, count));
    for (size_t i = 0; i < count; i++) {
        if (values[i] < least || values[i] > INT32_MAX)
            return QX_FAIL(node->why, QX_INVALID, "element %zu of %s is %lld, expected %d to %ld",
                           i, name, (long long)values[i], least, (long)INT32_MAX);
        sizes[i] = (size_t)values[i];
    }
    return QX_OK;
}

qx_status qx_input_shape(const qx_node *node, size_t index, const char *name, qx_shape *shape)
{
    *shape = (qx_shape){.rank = qx_shape_elements(&qx_input(node, index)->shape)};
    if (shape->rank > QX_MAX_RANK)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "%s has more than %d axes", name, QX_MAX_RANK);
    return qx_input_sizes(node, index, name, 0, shape->dims, shape->rank);
}

qx_status qx_resolve_axis(int64_t axis, size_t rank, size_t *resolved, qx_message *why)
{
    if (axis < -(int64_t)rank || axis >= (int64_t)rank)
        return QX_FAIL(why, QX_INVALID, "axis %lld is outside rank %zu", (long long)axis, rank);
    *resolved = (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
    return QX_OK;
}

qx_status qx_input_axis(const qx_node *node, size_t index, size_t rank, size_t *axis)
{
    int64_t value = 0;
    QX_TRY(qx_input_list(node, index, "axis", &value, 1));
    return qx_resolve_axis(value, rank, axis, node->why);
}

qx_status qx_option_axis(const qx_node *node, size_t rank, size_t *axis)
{
    return qx_resolve_axis((int64_t)qx_option_value(node, "axis"), rank, axis, node->why);
}

qx_status qx_option_list(const qx_node *node, const char *name, qx_integers *list)
{
    *list = (qx_integers){0};
    for (size_t i = 0; i < node->def->option_count; i++) {
        if (strcmp(node->def->options[i].name, name) != 0)
            continue;
        if (list->count == QX_COUNT(list->at))
            return QX_FAIL(node->why, QX_INVALID, "%s has over %zu elements", name, list->count);
        list->at[list->count++] = (int64_t)node->def->options[i].value;
    }
    return QX_OK;
}

qx_status qx_option_list_of(const qx_node *node, const char *name, size_t count, int64_t least,
                            qx_integers *list)
{
    QX_TRY(qx_option_list(node, name, list));
    if (list->count != count)
        return QX_FAIL(node->why, QX_INVALID, "%s has %zu elements, expected %zu", name,
                       list->count, count);
    for (size_t i = 0; i < count; i++)
        if (list->at[i] < least)
            return QX_FAIL(node->why, QX_INVALID, "element %zu of %s is %lld", i, name,
                           (long long)list->at[i]);
    return QX_OK;
}
