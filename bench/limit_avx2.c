/* vpmaddwd and vpaddd in registers, with no loads or stores. They are AVX2's fastest 8-bit
 * product that is exact for all inputs, so they bound a kernel on full-range data. How well the two
 * share the execution ports depends on their order, and on the CPU. */
#include <stdint.h>

#define STEPS 100000
#define OPERATIONS_PER_STEP (12 * 32) /* twelve pairs of 16 multiplications and 16 additions */

/* Register 15 holds the factors. Those from 9 to 14 are products, and 0 to 5 are accumulators. */
#define MUL(product) "vpmaddwd %%ymm15, %%ymm15, %%ymm" #product "\n"
#define ADD(product, sum) "vpaddd %%ymm" #product ", %%ymm" #sum ", %%ymm" #sum "\n"

/* Six pairs, in groups of one, two, three and six. */
#define ONE(s) MUL(9) ADD(9, s)
#define TWO(s, t) MUL(9) MUL(10) ADD(9, s) ADD(10, t)
#define THREE(s, t, u) MUL(9) MUL(10) MUL(11) ADD(9, s) ADD(10, t) ADD(11, u)
#define BY_ONE ONE(0) ONE(1) ONE(2) ONE(3) ONE(4) ONE(5)
#define BY_TWO TWO(0, 1) TWO(2, 3) TWO(4, 5)
#define BY_THREE THREE(0, 1, 2) THREE(3, 4, 5)
#define BY_SIX MUL(12) MUL(13) MUL(14) THREE(0, 1, 2) ADD(12, 3) ADD(13, 4) ADD(14, 5)

#define REPEAT(pairs)                                                                              \
    __asm__ volatile("vmovd %1, %%xmm15\n"                                                         \
                     "vpbroadcastd %%xmm15, %%ymm15\n"                                             \
                     ".p2align 6\n"                                                                \
                     "1:\n" pairs pairs "dec %0\n"                                                 \
                     "jnz 1b\n"                                                                    \
                     "vzeroupper\n"                                                                \
                     : "+r"(steps)                                                                 \
                     : "r"(0x005bff93)                                                             \
                     : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm9", "xmm10",      \
                       "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

static void multiply(int group)
{
    int64_t steps = STEPS;
    if (group == 1)
        REPEAT(BY_ONE);
    else if (group == 2)
        REPEAT(BY_TWO);
    else if (group == 3)
        REPEAT(BY_THREE);
    else
        REPEAT(BY_SIX);
}

/* Runs `group` multiplications (1, 2, 3 or 6) and then their additions, over and over, on each
 * thread. Gives the number of operations done. */
__attribute__((visibility("default"))) int64_t multiply_limit(int group, int threads);

int64_t multiply_limit(int group, int threads)
{
    int64_t operations = 0;
#pragma omp parallel num_threads(threads) reduction(+ : operations)
    {
        multiply(group);
        operations += (int64_t)STEPS * OPERATIONS_PER_STEP;
    }
    return operations;
}
