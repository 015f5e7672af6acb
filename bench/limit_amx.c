/* AMX's multiplication on tiles that stay loaded. They hold varied bytes, since zeros run faster.
 * The process must already have permission to use AMX. */
#include <stddef.h>
#include <stdint.h>

enum { TILES = 8, ROWS = 16, ROW_BYTES = 64, STEPS = 20000 };
#define OPERATIONS_PER_STEP (4 * 2 * ROWS * ROWS * ROW_BYTES)

typedef struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} tile_config;

/* Tiles 0 to 3 are the accumulators of 4 and 5 times 6 and 7. */
static void multiply(void)
{
    tile_config config = {.palette = 1};
    for (size_t i = 0; i < TILES; i++) {
        config.row_bytes[i] = ROW_BYTES;
        config.rows[i] = ROWS;
    }
    uint8_t bytes[ROWS * ROW_BYTES];
    for (uint32_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i * i * 2654435761U >> 24);

    int64_t steps = STEPS;
    __asm__ volatile("ldtilecfg (%1)\n"
                     "tileloadd (%2,%3), %%tmm4\n"
                     "tileloadd (%2,%3), %%tmm5\n"
                     "tileloadd (%2,%3), %%tmm6\n"
                     "tileloadd (%2,%3), %%tmm7\n"
                     "1:\n"
                     "tdpbusd %%tmm6, %%tmm4, %%tmm0\n"
                     "tdpbusd %%tmm7, %%tmm4, %%tmm1\n"
                     "tdpbusd %%tmm6, %%tmm5, %%tmm2\n"
                     "tdpbusd %%tmm7, %%tmm5, %%tmm3\n"
                     "dec %0\n"
                     "jnz 1b\n"
                     "tilerelease\n"
                     : "+r"(steps)
                     : "r"(&config), "r"(bytes), "r"((intptr_t)ROW_BYTES)
                     : "cc", "memory");
}

/* Multiplies on each thread, and gives the number of operations done. */
__attribute__((visibility("default"))) int64_t multiply_limit(int threads);

int64_t multiply_limit(int threads)
{
    int64_t operations = 0;
#pragma omp parallel num_threads(threads) reduction(+ : operations)
    {
        multiply();
        operations += (int64_t)STEPS * OPERATIONS_PER_STEP;
    }
    return operations;
}
