/* Part of gemm.cl: four warps, one below another, multiply together with wgmma, which reads both
 * operands from local memory while they go on. Needs WARP_ROWS = 16, WARPS_ACROSS = 1, WARP_COLUMNS
 * of 128 or 256, STAGES >= 3 and no ROW_SUMS. */
#include "nvidia/gemm_epilogue.cl"
#include "nvidia/gemm_fetch.cl"

/* Of the other two stages, one is being multiplied and one may still be. */
#define SLICES_AHEAD (STAGES - 2)

/* An asm statement must spell out its operands: the two matrices as %0 and %1, and then a lane's
 * accumulators for that many columns. */
#define NAMES_128                                                                                  \
    "%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26," \
    "%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49," \
    "%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65"
#define NAMES_256                                                                                  \
    NAMES_128 ",%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82,%83,%84,%85,"  \
              "%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97,%98,%99,%100,%101,%102,%103,%104,"  \
              "%105,%106,%107,%108,%109,%110,%111,%112,%113,%114,%115,%116,%117,%118,%119,%120,"   \
              "%121,%122,%123,%124,%125,%126,%127,%128,%129"
#define OPERANDS_8(t) "+r"((t)[0][0]), "+r"((t)[0][1]), "+r"((t)[0][2]), "+r"((t)[0][3])
#define OPERANDS_32(t) OPERANDS_8(t), OPERANDS_8((t) + 1), OPERANDS_8((t) + 2), OPERANDS_8((t) + 3)
#define OPERANDS_128(t)                                                                            \
    OPERANDS_32(t), OPERANDS_32((t) + 4), OPERANDS_32((t) + 8), OPERANDS_32((t) + 12)
#define OPERANDS_256(t) OPERANDS_128(t), OPERANDS_128((t) + 16)
#define WGMMA(columns)                                                                             \
    __asm__ volatile(SM_90A "wgmma.mma_async.sync.aligned.m64n" #columns "k32.s32." IN_BYTES       \
                            ".s8 {" NAMES_##columns "}, %0, %1, 1;"                                \
                     : "+l"(a), "+l"(b), OPERANDS_##columns(s->tiles[0]))

/* Starts s += a b for four warps, wrapping, with a of 64 x 32 bytes. Each warp's accumulators are
 * laid out as by multiply_tile(). */
INLINE void start_step(private accumulators *s, ulong a, ulong b)
{
#if WARP_COLUMNS == 128
    WGMMA(128);
#else
    WGMMA(256);
#endif
}

/* Describes a matrix of blocks of 8 rows by 16 bytes. A block is `deeper` bytes from the one that
 * continues its rows, unless it has a swizzle `pattern`, and `lower` from the one below. */
INLINE ulong describe(uint address, uint deeper, uint lower, uint pattern)
{
    return upsample(lower / 16 | pattern << 30, address / 16 | deeper / 16 << 16);
}

INLINE void start_slice(private accumulators *s, uint stage)
{
    uint rows = stage + (uint)get_local_id(0) / 128 * (64 * SLICE);
    uint pattern = SLICE == 128 ? 1 : SLICE == 64 ? 2 : 3; /* the code for what swizzle() does */
    __asm__ volatile(SM_90A "wgmma.fence.sync.aligned;" ::: "memory");
    UNROLL
    for (int step = 0; step < STEPS; step++)
        start_step(s, describe(rows + step * 32, 16, 8 * SLICE, pattern),
                   describe(stage + IMAGE_BYTES + step * COLUMNS * 32, 128, 256, 0));
    __asm__ volatile(SM_90A "wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits for all the slices that this warp has started but the latest `pending`, a constant. */
#define AWAIT_SLICES(pending)                                                                      \
    __asm__ volatile(SM_90A "wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory")

/* wgmma reads local memory by another path, which a barrier alone does not order. */
INLINE void publish_copies(void)
{
    __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* Keeps the compiler from moving any use of the accumulators past this point. */
INLINE void pin_accumulators(private accumulators *s)
{
    UNROLL
    for (int j = 0; j < ACROSS; j++)
        __asm__ volatile("" : OPERANDS_8(s->tiles[0] + j));
}

/* A barrier says both that a slice has arrived, and that the one two before is finished with.
 * `used` is only for ROW_SUMS. */
INLINE void multiply_slices(private accumulators *s, uint stages, private const source *from,
                            global const uint *used)
{
    pin_accumulators(s);
#pragma unroll STAGES
    for (uint slice = 0; slice < SLICES; slice++) {
        AWAIT_BATCHES(SLICES_AHEAD - 1);
        publish_copies();
        barrier(CLK_LOCAL_MEM_FENCE);
        start_slice(s, stages + slice % STAGES * STAGE_BYTES);
        uint next = slice + SLICES_AHEAD;
        if (next < SLICES)
            fetch_slice(stages + next % STAGES * STAGE_BYTES, next, from);
        end_batch();
        AWAIT_SLICES(1);
    }
    AWAIT_SLICES(0);
    pin_accumulators(s);
}
