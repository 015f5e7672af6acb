/* Every routine, for the back ends to compile. */
#ifndef QX_PRIMITIVES_ROUTINES_ALL_H
#define QX_PRIMITIVES_ROUTINES_ALL_H

#include "primitives/routines/depthwise_float.h"
#include "primitives/routines/elementwise_real.h"
#include "primitives/routines/elementwise_whole.h"
#include "primitives/routines/gemm_float.h"
#include "primitives/routines/hybrid_quantize.h"
#include "primitives/routines/hybrid_stage.h"
#include "primitives/routines/movement_detection.h"
#include "primitives/routines/movement_gather.h"
#include "primitives/routines/movement_resize.h"
#include "primitives/routines/products_wide.h"
#include "primitives/routines/reductions_fold.h"
#include "primitives/routines/reductions_order.h"
#include "primitives/routines/reductions_rows.h"
#include "primitives/routines/requantize.h"
#include "primitives/routines/screen.h"
#include "primitives/routines/state_real.h"
#include "primitives/routines/state_svdf.h"

/* clang-format off */
#define QX_ROUTINES(X) \
    X(real_function) X(whole_function) \
    X(best_scores) X(detect) X(gather) X(one_hot) X(resize_across) X(resize_down) \
    X(hybrid_range) X(hybrid_quantize) X(hybrid_stage) \
    X(gemm_float) X(gemm_scaled_terms) X(gemm_partial_sums) X(depthwise_float) \
    X(split_bytes) X(wide_finish) \
    X(fold_integers) X(fold_reals) X(arg_extreme) X(top_indices) X(top_results) \
    X(softmax_reals) X(log_softmax) X(l2_norm) \
    X(gate) X(new_cell) X(svdf_append) X(svdf_sum) \
    X(requantize) X(screen)
/* clang-format on */

#endif
