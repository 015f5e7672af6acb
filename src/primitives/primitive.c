#include "primitives/primitive.h"

static bool continues(const qx_walk *walk, size_t outer, size_t inner)
{
    for (size_t i = 0; i < QX_COUNT(walk->strides); i++)
        if (walk->strides[i][outer] != walk->strides[i][inner] * (ptrdiff_t)walk->dims[inner])
            return false;
    return true;
}

void qx_walk_simplify(qx_walk *walk)
{
    size_t rank = 0;
    for (size_t axis = 0; axis < walk->rank; axis++) {
        size_t size = walk->dims[axis];
        if (size == 1)
            continue;
        if (rank && continues(walk, rank - 1, axis))
            size *= walk->dims[--rank];
        walk->dims[rank] = size;
        for (size_t i = 0; i < QX_COUNT(walk->strides); i++)
            walk->strides[i][rank] = walk->strides[i][axis];
        rank++;
    }
    if (rank == 0)
        *walk = (qx_walk){1, {1}, {{1}, {1}, {1}}};
    else
        walk->rank = rank;
}

size_t qx_map_element_size(const qx_map *map, size_t operand)
{
    if (operand < 2)
        return qx_type_size(operand ? map->in_type : map->out_type);
    bool converts = map->kind == QX_MAP_QUANTIZE || map->kind == QX_MAP_DEQUANTIZE;
    return converts && map->affine.scale == 0 ? sizeof(qx_affine) : qx_type_size(map->second_type);
}
