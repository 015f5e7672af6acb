/* The instruction-set levels, and choosing kernels from them. */
#include "cpu/kernels.h"

#include "base/machine.h"
#include "cpu/kernels/portable/portable.h"
#if defined(QX_HAVE_X86)
#include "cpu/kernels/x86/x86.h"
#elif defined(QX_HAVE_ARM)
#include "cpu/kernels/arm/arm.h"
#endif

static const qx_level levels[] = {
    {"portable", 0, qx_install_portable},
#if defined(QX_HAVE_X86)
    {"avx2", QX_CPU_AVX2, qx_install_avx2},
    {"avxvnni", QX_CPU_AVX2 | QX_CPU_AVXVNNI, qx_install_avxvnni},
    {"avx512", QX_CPU_AVX2 | QX_CPU_AVX512, qx_install_avx512},
    {"amx", QX_CPU_AVX2 | QX_CPU_AVX512 | QX_CPU_AMX, qx_install_amx},
#elif defined(QX_HAVE_ARM)
    QX_ARM_LEVELS
#endif
};

const qx_level *qx_levels(size_t *count)
{
    *count = QX_COUNT(levels);
    return levels;
}

void qx_kernels_select(qx_kernels *kernels, unsigned features)
{
    for (size_t i = 0; i < QX_COUNT(levels); i++)
        if ((features & levels[i].needs) == levels[i].needs)
            levels[i].install(kernels);
}
