/* Asks of the driver what product_warpgroups.cl does: an instruction of sm_90a, and far more
 * local memory than the device reports. */
#include "nvidia/ptx.cl"

kernel void trial(void)
{
    local uint memory[224 * 1024 / 4];
    fill_local((uint)(size_t)(memory + sizeof memory / 4 - 1 - get_local_id(0)), 0, 4);
    __asm__ volatile(SM_90A "wgmma.fence.sync.aligned;" ::: "memory");
}
