// cuBLASLt's int8 GEMM to int8, with the fastest of the algorithms that its heuristic offers.
// output[i][j] = saturate(round(scale * sum over k of a[i][k] * b[j][k])), for square matrices.
#include <algorithm>
#include <cstdint>
#include <cublasLt.h>
#include <cuda_runtime.h>
#include <memory>

namespace
{

constexpr size_t WORKSPACE_BYTES = 256 << 20; // so that no algorithm is left out for lack of room
constexpr int MOST_ALGORITHMS = 32;
constexpr int TRYOUT_ROUNDS = 7;

struct Gemm {
    size_t elements = 0;
    float scale = 0;
    void *a = nullptr, *b = nullptr, *output = nullptr, *workspace = nullptr;
    cudaStream_t stream = nullptr;
    cublasLtHandle_t library = nullptr;
    cublasLtMatmulDesc_t operation = nullptr;
    cublasLtMatrixLayout_t layout = nullptr;
    cudaGraphExec_t fastest = nullptr;

    ~Gemm()
    {
        if (fastest)
            cudaGraphExecDestroy(fastest);
        if (layout)
            cublasLtMatrixLayoutDestroy(layout);
        if (operation)
            cublasLtMatmulDescDestroy(operation);
        if (library)
            cublasLtDestroy(library);
        if (stream)
            cudaStreamDestroy(stream);
        for (void *memory : {a, b, output, workspace})
            cudaFree(memory);
    }
};

// In CUDA and cuBLAS alike, success is 0.
bool set_up(Gemm &gemm, int size, const int8_t *a, const int8_t *b)
{
    const cublasOperation_t transposed = CUBLAS_OP_T;
    size_t bytes = gemm.elements;
    return !(cudaMalloc(&gemm.a, bytes) || cudaMalloc(&gemm.b, bytes) ||
             cudaMalloc(&gemm.output, bytes) || cudaMalloc(&gemm.workspace, WORKSPACE_BYTES) ||
             cudaMemcpy(gemm.a, a, bytes, cudaMemcpyHostToDevice) ||
             cudaMemcpy(gemm.b, b, bytes, cudaMemcpyHostToDevice) ||
             cudaStreamCreate(&gemm.stream) || cublasLtCreate(&gemm.library) ||
             cublasLtMatmulDescCreate(&gemm.operation, CUBLAS_COMPUTE_32I, CUDA_R_32F) ||
             cublasLtMatmulDescSetAttribute(gemm.operation, CUBLASLT_MATMUL_DESC_TRANSA,
                                            &transposed, sizeof transposed) ||
             cublasLtMatrixLayoutCreate(&gemm.layout, CUDA_R_8I, size, size, size));
}

int list_algorithms(const Gemm &gemm, cublasLtMatmulHeuristicResult_t *found)
{
    cublasLtMatmulPreference_t preference = nullptr;
    int count = 0;
    if (cublasLtMatmulPreferenceCreate(&preference))
        return 0;
    const size_t room = WORKSPACE_BYTES;
    cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                         &room, sizeof room);
    cublasLtMatmulAlgoGetHeuristic(gemm.library, gemm.operation, gemm.layout, gemm.layout,
                                   gemm.layout, gemm.layout, preference, MOST_ALGORITHMS, found,
                                   &count);
    cublasLtMatmulPreferenceDestroy(preference);
    return count;
}

// cuBLAS stores columns, so the transposed output is the transpose of b times a.
bool launch(const Gemm &gemm, const cublasLtMatmulAlgo_t &algorithm)
{
    const float zero = 0;
    return !cublasLtMatmul(gemm.library, gemm.operation, &gemm.scale, gemm.b, gemm.layout, gemm.a,
                           gemm.layout, &zero, gemm.output, gemm.layout, gemm.output, gemm.layout,
                           &algorithm, gemm.workspace, WORKSPACE_BYTES, gemm.stream);
}

// A CUDA graph of so many runs, which spares the peer the cost of launching. Null if it fails.
cudaGraphExec_t capture(const Gemm &gemm, const cublasLtMatmulAlgo_t &algorithm, int runs)
{
    if (!launch(gemm, algorithm) || cudaStreamSynchronize(gemm.stream) ||
        cudaStreamBeginCapture(gemm.stream, cudaStreamCaptureModeThreadLocal))
        return nullptr;
    bool launched = true;
    for (int run = 0; run < runs; run++)
        launched &= launch(gemm, algorithm);
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    if (!cudaStreamEndCapture(gemm.stream, &graph) && launched)
        cudaGraphInstantiate(&replay, graph, 0);
    if (graph)
        cudaGraphDestroy(graph);
    return replay;
}

float median_milliseconds(const Gemm &gemm, cudaGraphExec_t replay)
{
    float times[TRYOUT_ROUNDS] = {};
    cudaEvent_t start = nullptr, stop = nullptr;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    for (float &time : times) {
        cudaEventRecord(start, gemm.stream);
        cudaGraphLaunch(replay, gemm.stream);
        cudaEventRecord(stop, gemm.stream);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&time, start, stop);
    }
    cudaEventDestroy(start);
    cudaEventDestroy(stop);
    std::sort(times, times + TRYOUT_ROUNDS);
    return times[TRYOUT_ROUNDS / 2];
}

} // namespace

// Null if there is no GPU, or no algorithm runs. Each peer_run() will multiply `runs` times.
extern "C" void *peer_create(int size, const int8_t *a, const int8_t *b, float scale, int runs)
{
    auto gemm = std::make_unique<Gemm>();
    gemm->elements = (size_t)size * size;
    gemm->scale = scale;
    cublasLtMatmulHeuristicResult_t found[MOST_ALGORITHMS];
    int count = set_up(*gemm, size, a, b) ? list_algorithms(*gemm, found) : 0;
    float least = 0;
    for (int i = 0; i < count; i++) {
        cudaGraphExec_t replay = capture(*gemm, found[i].algo, runs);
        float time = replay ? median_milliseconds(*gemm, replay) : 0;
        if (!cudaGetLastError() && time > 0 && (!gemm->fastest || time < least)) {
            least = time;
            std::swap(replay, gemm->fastest);
        }
        if (replay)
            cudaGraphExecDestroy(replay);
    }
    return gemm->fastest ? gemm.release() : nullptr;
}

// These two give 0 for success. The first waits until the device is done.
extern "C" int peer_run(void *handle)
{
    const Gemm *gemm = static_cast<Gemm *>(handle);
    return cudaGraphLaunch(gemm->fastest, gemm->stream) || cudaStreamSynchronize(gemm->stream);
}

extern "C" int peer_read(void *handle, int8_t *output)
{
    const Gemm *gemm = static_cast<Gemm *>(handle);
    return cudaMemcpy(output, gemm->output, gemm->elements, cudaMemcpyDeviceToHost);
}

extern "C" void peer_destroy(void *handle)
{
    delete static_cast<Gemm *>(handle);
}

extern "C" int peer_version()
{
    return (int)cublasLtGetVersion();
}
