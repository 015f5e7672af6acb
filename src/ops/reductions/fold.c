#include "ops/reductions/fold.h"

#include "ops/routine.h"

qx_status qx_emit_fold(const qx_node *node, qx_fold_args fold, const qx_view *out, qx_operand in)
{
    qx_activation activation = qx_node_activation(node);
    qx_routine routine = {QX_ROUTINE(fold_integers, &fold)};
    fold.type = qx_input(node, 0)->type;
    fold.out_type = out->type;
    if (fold.type == QX_FLOAT32) {
        routine = (qx_routine){QX_ROUTINE(fold_reals, &fold)};
        /* A pool's activation turns an infinity into the largest finite float. */
        bool has_axes = qx_input(node, 1) != NULL;
        float most = has_axes ? INFINITY : QX_LARGEST_REAL;
        fold.real_low = fmaxf(qx_activation_low(activation), -most);
        fold.real_high = fminf(qx_activation_high(activation), most);
    } else {
        qx_stage clamp = qx_stage_into(qx_output(node), activation);
        fold.low = clamp.min;
        fold.high = clamp.max;
    }
    routine.cols = fold.channels;
    routine.rows = qx_shape_elements(&out->shape) / qx_max(1, fold.channels);
    routine.cycles = 4 + qx_min(fold.y.taps, fold.y.in) * qx_min(fold.x.taps, fold.x.in) / 4;
    return qx_emit_routine(node, routine, QX_OPERANDS(out->place, in));
}
