/* oneDNN's matmul primitive, which takes int8 b with zero point 0 and scales in floating point.
 *
 * b is reordered once into the layout that the primitive asks for. a's zero point and the output's
 * offset are folded into the bias, so that a run pays for neither. */
#include "peer.h"

#include <omp.h>
#include <oneapi/dnnl/dnnl.hpp>

#include <cmath>
#include <numeric>
#include <string>

using dnnl::memory;
using Layout = memory::format_tag;
using Type = memory::data_type;

struct peer_gemm {
    dnnl::engine engine{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream{engine};
    dnnl::matmul matmul;
    std::unordered_map<int, memory> buffers;
    std::vector<dnnl_exec_arg_t> arguments; /* `buffers`, as the C call takes them */
    std::string kernel;

    explicit peer_gemm(const peer_problem &p);
};

static void fold_bias(const peer_problem &p, double scale, int32_t *bias)
{
    int32_t offset = p.mantissa ? static_cast<int32_t>(std::lround(p.offset / scale)) : 0;
    const auto *b = static_cast<const int8_t *>(p.b);
    for (int j = 0; j < p.cols; j++, b += p.depth)
        bias[j] = p.bias[j] + offset - p.a_zero_point * std::accumulate(b, b + p.depth, 0);
}

peer_gemm::peer_gemm(const peer_problem &p)
{
    double scale = std::ldexp(p.mantissa, p.shift - 31);
    memory::desc a({p.rows, p.depth}, Type::u8, Layout::ab);
    memory::desc b({p.depth, p.cols}, Type::s8, Layout::any);
    memory::desc bias({1, p.cols}, Type::s32, Layout::ab);
    memory::desc output({p.rows, p.cols}, p.mantissa ? Type::u8 : Type::s32, Layout::ab);

    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
    if (p.mantissa) {
        attributes.set_scales_mask(DNNL_ARG_DST, 0);
        memory divisor({{1}, Type::f32, Layout::a}, engine);
        *static_cast<float *>(divisor.get_data_handle()) = static_cast<float>(1 / scale);
        buffers[DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST] = divisor;
    }
    dnnl::matmul::primitive_desc plan(engine, a, b, bias, output, attributes);
#else
    if (p.mantissa)
        attributes.set_output_scales(0, {static_cast<float>(scale)});
    dnnl::matmul::primitive_desc plan({a, b, bias, output}, attributes, engine);
#endif
    matmul = dnnl::matmul(plan);
    const dnnl_version_t *version = dnnl::version();
    kernel = std::to_string(version->major) + "." + std::to_string(version->minor) + "." +
             std::to_string(version->patch) + " " + plan.impl_info_str();

    buffers[DNNL_ARG_SRC] = memory(a, engine, const_cast<uint8_t *>(p.a));
    buffers[DNNL_ARG_WEIGHTS] = memory(plan.weights_desc(), engine);
    buffers[DNNL_ARG_BIAS] = memory(bias, engine);
    buffers[DNNL_ARG_DST] = memory(output, engine, p.output);
    buffers[DNNL_ARG_SCRATCHPAD] = memory(plan.scratchpad_desc(), engine);
    for (const auto &buffer : buffers)
        arguments.push_back({buffer.first, buffer.second.get()});

    fold_bias(p, scale, static_cast<int32_t *>(buffers[DNNL_ARG_BIAS].get_data_handle()));
    memory given({{p.depth, p.cols}, Type::s8, Layout::ba}, engine, const_cast<void *>(p.b));
    memory &reordered = buffers[DNNL_ARG_WEIGHTS];
    dnnl::reorder(given, reordered).execute(stream, given, reordered);
    stream.wait();
}

peer_gemm *peer_create(const peer_problem *problem)
{
    if (problem->b_zero_point || problem->transpose_output)
        return nullptr;
    omp_set_num_threads(problem->threads);
    try {
        return new peer_gemm(*problem);
    } catch (const dnnl::error &) {
        return nullptr;
    }
}

void peer_run(peer_gemm *gemm)
{
    dnnl_primitive_execute(gemm->matmul.get(), gemm->stream.get(),
                           static_cast<int>(gemm->arguments.size()), gemm->arguments.data());
    dnnl_stream_wait(gemm->stream.get());
}

void peer_destroy(peer_gemm *gemm)
{
    delete gemm;
}

const char *peer_kernel(const peer_gemm *gemm)
{
    return gemm->kernel.c_str();
}
