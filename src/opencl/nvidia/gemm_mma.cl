/* Part of gemm.cl: each warp loads its operands into registers, and multiplies with mma.sync. */
#include "nvidia/gemm_epilogue.cl"
#include "nvidia/gemm_fetch.cl"

#define SLICES_AHEAD STAGES

/* A complete turn of the stages has constant addresses, which pays for the largest tile. */
#define UNROLLED_SLICES (WARP_ROWS * WARP_COLUMNS >= 64 * 64 ? STAGES : 1)

/* A lane's share of the operands of one step. */
typedef struct {
    uint4 a[DOWN], b[ACROSS / 2];
} operands;

INLINE void load_step(private operands *to, uint stage, int step)
{
    uint lane = get_local_id(0) % 32, warp = (uint)get_local_id(0) / 32;
    uint a = stage + swizzle(warp / WARPS_ACROSS * WARP_ROWS + lane % 16, step * 32 + (lane & 16));
    uint b = stage + IMAGE_BYTES + (step * WARPS_ACROSS + warp % WARPS_ACROSS) * WARP_COLUMNS * 32;
    UNROLL
    for (int i = 0; i < DOWN; i++)
        to->a[i] = load_blocks(a + i * 16 * SLICE);
    UNROLL
    for (int j = 0; j < ACROSS / 2; j++)
        to->b[j] = load_blocks(b + (j * 32 + lane) * 16);
}

INLINE void multiply_step(private accumulators *s, private const operands *from,
                          global const uint *used)
{
    UNROLL
    for (int j = 0; j < ACROSS; j++) {
        UNROLL
        for (int n = 0; n < DOWN; n++) {
            int i = j % 2 ? DOWN - 1 - n : n; /* so that neighbours always share an operand */
            multiply_tile(s->tiles[i][j], from->a[i],
                          j % 2 ? from->b[j / 2].hi : from->b[j / 2].lo);
        }
    }
    UNROLL
    for (int i = 0; i < DOWN * ROW_SUMS; i++)
        multiply_tile(s->rows[i], from->a[i], (uint2)(used[0], used[4]));
}

/* The first stage and the one being read, in local memory, and the operands of the next step. */
typedef struct {
    uint first, reading;
    operands next;
} pipeline;

/* Each step's operands are loaded during the step before. So one barrier before a slice's last step
 * says both that the next slice has arrived and that this one's stage can be refilled. */
INLINE void multiply_slice(private accumulators *s, private pipeline *p, private const source *from,
                           global const uint *used, int slice, bool refill, bool last)
{
    UNROLL
    for (int step = 0; step < STEPS; step++) {
        operands now = p->next;
        if (step < STEPS - 1) {
            load_step(&p->next, p->reading, step + 1);
        } else if (!last) {
            uint spent = p->reading;
            p->reading =
                spent == p->first + (STAGES - 1) * STAGE_BYTES ? p->first : spent + STAGE_BYTES;
            AWAIT_BATCHES(STAGES - 2);
            barrier(CLK_LOCAL_MEM_FENCE);
            load_step(&p->next, p->reading, 0);
            if (refill)
                fetch_slice(spent, slice + STAGES, from);
            end_batch();
        }
        multiply_step(s, &now, used + (slice * STEPS + step) * 8);
    }
}

INLINE void multiply_slices(private accumulators *s, uint stages, private const source *from,
                            global const uint *used)
{
    pipeline p = {.first = stages, .reading = stages};
    AWAIT_BATCHES(SLICES_AHEAD - 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    load_step(&p.next, stages, 0);
#pragma unroll UNROLLED_SLICES
    for (int slice = 0; slice < SLICES - HELD; slice++)
        multiply_slice(s, &p, from, used, slice, true, false);
    UNROLL
    for (int slice = SLICES - HELD; slice < SLICES; slice++)
        multiply_slice(s, &p, from, used, slice, false, slice == SLICES - 1);
}
