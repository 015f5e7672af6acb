/* gemmlowp, which takes uint8 b, and packs both operands at every call.
 *
 * Its optimized case is a row-major left operand, a column-major right one and a column-major
 * result. With b on the left, that result is our output. With a on the left it is the transpose. */
#include "peer.h"

#include <gemmlowp/public/gemmlowp.h>

using gemmlowp::MapOrder;
using gemmlowp::MatrixMap;
using gemmlowp::VectorShape;
using BitDepth = gemmlowp::DefaultL8R8BitDepthParams;

struct peer_gemm {
    peer_problem problem;
    gemmlowp::GemmContext context;
};

namespace
{

struct Operand {
    const uint8_t *values; /* [width, depth] */
    int width, zero_point;
};

template <typename Output, typename Stages>
void multiply(peer_gemm *gemm, Operand left, Operand right, const Stages &stages)
{
    const peer_problem &p = gemm->problem;
    MatrixMap<const uint8_t, MapOrder::RowMajor> lhs(left.values, left.width, p.depth);
    MatrixMap<const uint8_t, MapOrder::ColMajor> rhs(right.values, p.depth, right.width);
    MatrixMap<Output, MapOrder::ColMajor> result(static_cast<Output *>(p.output), left.width,
                                                 right.width);
    gemmlowp::GemmWithOutputPipeline<uint8_t, Output, BitDepth>(
        &gemm->context, lhs, rhs, &result, -left.zero_point, -right.zero_point, stages);
}

template <VectorShape bias_shape> void run(peer_gemm *gemm, Operand left, Operand right)
{
    const peer_problem &p = gemm->problem;
    using Bias = gemmlowp::VectorMap<const int32_t, bias_shape>;
    gemmlowp::OutputStageBiasAddition<Bias> bias{Bias(p.bias, p.cols)};
    gemmlowp::OutputStageQuantizeDownInt32ByFixedPoint scale{p.mantissa, -p.shift, p.offset};
    gemmlowp::OutputStageSaturatingCastToUint8 narrow;
    if (p.mantissa)
        multiply<uint8_t>(gemm, left, right, std::make_tuple(bias, scale, narrow));
    else
        multiply<int32_t>(gemm, left, right, std::make_tuple(bias));
}

} // namespace

peer_gemm *peer_create(const peer_problem *problem)
{
    auto *gemm = new peer_gemm;
    gemm->problem = *problem;
    gemm->context.set_max_num_threads(problem->threads);
    return gemm;
}

void peer_run(peer_gemm *gemm)
{
    const peer_problem &p = gemm->problem;
    Operand a{p.a, p.rows, p.a_zero_point};
    Operand b{static_cast<const uint8_t *>(p.b), p.cols, p.b_zero_point};
    if (p.transpose_output)
        run<VectorShape::Row>(gemm, a, b);
    else
        run<VectorShape::Col>(gemm, b, a);
}

void peer_destroy(peer_gemm *gemm)
{
    delete gemm;
}

const char *peer_kernel(const peer_gemm *)
{
    return gemmlowp::DefaultKernel<BitDepth>().Name();
}
