/* The caller's floating-point mode changes no result, and is left as it was.
 * Usage: test_float_mode PACK... */
#include "support/builder.h"
#include "support/replay.h"

#include <fenv.h>
#include <stdio.h>
#include <string.h>

/* The control register, without any flags, and its bits that flush denormals and enable traps. */
#if defined(__x86_64__)
#include <xmmintrin.h>
enum { FLUSHING = 0x8040, TRAPS = 0x0F80 };
#define GET_CONTROL() (_mm_getcsr() & ~0x3FU)
#define SET_CONTROL(value) _mm_setcsr((unsigned)(value))
#elif defined(__aarch64__)
enum { FLUSHING = 3 << 24 /* and default NaNs */, TRAPS = 0 };
static uint64_t get_control(void)
{
    uint64_t value = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(value));
    return value;
}
#define GET_CONTROL() get_control()
#define SET_CONTROL(value) __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)(value)))
#else
enum { FLUSHING = 0, TRAPS = 0 };
#define GET_CONTROL() 0U
#define SET_CONTROL(value) ((void)(value))
#endif

static const struct {
    int rounding;
    unsigned flipped;
} modes[] = {
    {FE_UPWARD, 0}, {FE_DOWNWARD, FLUSHING}, {FE_TOWARDZERO, 0}, {FE_TONEAREST, FLUSHING | TRAPS}};

static size_t mode;
static uint64_t control;
static char **packs;
static size_t pack_count;
static qx_context *plain, *disturbed;

static void disturb(void)
{
    fesetround(modes[mode].rounding);
    control = GET_CONTROL() ^ modes[mode].flipped;
    SET_CONTROL(control);
}

static void calm(void)
{
    uint64_t found = GET_CONTROL();
    int rounding = fegetround();
    fesetenv(FE_DFL_ENV);
    CHECK_EQ(found, control);
    CHECK_EQ(rounding, modes[mode].rounding);
}

/* A batch of 3 gives the workers samples of their own. */
static void replay_disturbed(const stored_case *stored)
{
    uint64_t want = 0, got = 0;
    CHECK_OK(plain, replay(plain, stored, 1, &want));
    disturb();
    qx_status status = replay(disturbed, stored, 3, &got);
    calm();
    if (!CHECK_EQ(status, QX_OK) || !CHECK_EQ(got, want))
        printf("  in %s, mode %zu\n", stored->name, mode);
}

static void stored_cases_keep_their_answers(void)
{
    plain = make_context(1);
    for (mode = 0; mode < COUNT(modes); mode++) {
        disturb();
        disturbed = make_context(3); /* threads inherit the mode of the one that starts them */
        calm();
        for_sampled_cases(packs, pack_count, 5 + 2 * mode, replay_disturbed);
        qx_context_destroy(disturbed);
    }
    qx_context_destroy(plain);
}

/* The scale is the least denormal, so each result has the bits of its integer. The rows are long
 * enough to be shared among threads. */
static void operators_keep_denormals(qx_context *context)
{
    enum { LENGTH = 1 << 18 };
    static int8_t in[LENGTH];
    static uint32_t out[LENGTH];
    qx_convert_desc desc = {sizeof desc, int8_tensor(SHAPE(LENGTH), 0x1p-149F, 0),
                            .output = {QX_FLOAT32, .shape = SHAPE(LENGTH)}};
    memset(in, 100, sizeof in);
    for (mode = 0; mode < COUNT(modes); mode++) {
        qx_op *op = NULL;
        memset(out, 0, sizeof out);
        disturb();
        CHECK_OK(NULL, qx_dequantize_validate(&desc, NULL));
        CHECK_OK(context, qx_dequantize_configure(context, &desc, &op));
        CHECK_OK(context, qx_op_run(op, (const void *[]){in}, (void *[]){out}));
        calm();
        CHECK(out[0] == 100 && !memcmp(out, out + 1, sizeof out - sizeof *out));
        qx_op_destroy(op);
    }
}

static void multipliers_keep_denormals(void)
{
    static const float least = 0x1p-149F;
    for (mode = 0; mode < COUNT(modes); mode++) {
        qx_multiplier got = {0};
        disturb();
        qx_status status = qx_multipliers_from_scales(0.75F, &least, 1, least, &got, NULL);
        calm();
        CHECK(status == QX_OK && got.mantissa == 3 << 29 && got.shift == 0);
    }
}

int main(int argc, char **argv)
{
    packs = argv + 1;
    pack_count = (size_t)argc - 1;
    RUN(stored_cases_keep_their_answers);
    RUN_EVERYWHERE(operators_keep_denormals);
    RUN(multipliers_keep_denormals);
    return check_finish();
}
