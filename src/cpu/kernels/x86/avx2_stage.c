/* The output stage.
 *
 * For a mantissa m >= 0 and a right shift s >= 1, double rounding is one shift:
 *
 *   M2(x) = (x * m + 2^30 + 2^(30 + s) - (x < 0 ? 2^31 : 0)) >> (31 + s)
 *
 * The first 32 bits of that shift come free, by taking the upper half of each 64-bit sum. */
#include "cpu/kernels/x86/avx2.h"

typedef struct {
    __m256i mantissa[2], rounding[2]; /* of the even lanes, and of the odd */
    __m256i shift;                    /* s - 1, in the order of upper_halves() */
} right_shift8;

static inline right_shift8 prepare(__m256i mantissa, __m256i shift)
{
    __m256i s = _mm256_sub_epi32(_mm256_setzero_si256(), shift), half = _mm256_set1_epi64x(1 << 30);
    __m256i even = _mm256_blend_epi32(s, _mm256_setzero_si256(), 0xAA),
            odd = _mm256_srli_epi64(s, 32);
    return (right_shift8){
        {mantissa, odd_lanes(mantissa)},
        {_mm256_add_epi64(_mm256_sllv_epi64(half, even), half),
         _mm256_add_epi64(_mm256_sllv_epi64(half, odd), half)},
        _mm256_shuffle_epi32(_mm256_sub_epi32(s, _mm256_set1_epi32(1)), 0xD8),
    };
}

QX_TEMPLATE __m256i scale(const int32_t *sums, const right_shift8 *m, bool rectified)
{
    __m256i x[2] = {load256(sums), odd_lanes(load256(sums))}, wide[2];
    for (int i = 0; i < 2; i++) {
        wide[i] = _mm256_add_epi64(_mm256_mul_epi32(x[i], m->mantissa[i]), m->rounding[i]);
        if (!rectified)
            wide[i] =
                _mm256_sub_epi64(wide[i], _mm256_and_si256(x[i], _mm256_set1_epi64x(1LL << 31)));
    }
    return _mm256_srav_epi32(upper_halves(wide[0], wide[1]), m->shift);
}

/* Four vectors of sums as bytes. `order` arranges the groups of four. */
QX_TEMPLATE __m256i to_bytes(const int32_t *const sums[4], const right_shift8 *a,
                             const right_shift8 *b, byte_clamp clamp, __m256i order, bool rectified)
{
    __m256i x[4] = {scale(sums[0], a, rectified), scale(sums[1], b, rectified),
                    scale(sums[2], a, rectified), scale(sums[3], b, rectified)};
    __m256i swap_middle = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15));
    return _mm256_shuffle_epi8(_mm256_permutevar8x32_epi32(pack_bytes(x, clamp), order),
                               swap_middle);
}

/* The first `count` bytes, 1 to 16. */
static inline void store_some(uint8_t *out, __m128i bytes, size_t count)
{
    if (count == 16) {
        store128(out, bytes);
        return;
    }
    uint64_t rest = (uint64_t)_mm_cvtsi128_si64(bytes);
    if (count & 8) {
        memcpy(out, &rest, 8);
        rest = (uint64_t)_mm_extract_epi64(bytes, 1);
        out += 8;
    }
    for (size_t n = 4; n; n /= 2) {
        if (count & n) {
            memcpy(out, &rest, n);
            rest >>= 8 * n;
            out += n;
        }
    }
}

/* Four rows of at most eight bytes. */
QX_TEMPLATE void store_four(uint8_t *out, size_t stride, __m256i bytes, size_t cols)
{
    if (cols == 8 && stride == 8) {
        store256(out, bytes);
        return;
    }
    store_some(out, low_half(bytes), cols);
    store_some(out + stride, _mm_srli_si128(low_half(bytes), 8), cols);
    store_some(out + 2 * stride, high_half(bytes), cols);
    store_some(out + 3 * stride, _mm_srli_si128(high_half(bytes), 8), cols);
}

QX_TEMPLATE void wide_rows(size_t rows, size_t cols, const int32_t *sums,
                           const qx_stage_block *stage, uint8_t *out, size_t stride, bool unpacked,
                           bool rectified)
{
    __m256i m[2] = {load256(stage->mantissa), load256(stage->mantissa + 8)};
    __m256i s[2] = {load256(stage->shift), load256(stage->shift + 8)};
    right_shift8 a = unpacked ? prepare(_mm256_permute2x128_si256(m[0], m[1], 0x20),
                                        _mm256_permute2x128_si256(s[0], s[1], 0x20))
                              : prepare(m[0], s[0]);
    right_shift8 b = unpacked ? prepare(_mm256_permute2x128_si256(m[0], m[1], 0x31),
                                        _mm256_permute2x128_si256(s[0], s[1], 0x31))
                              : prepare(m[1], s[1]);
    __m256i order = unpacked ? _mm256_setr_epi32(0, 1, 4, 5, 2, 3, 6, 7)
                             : _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    byte_clamp clamp = byte_clamp_of(stage);
    size_t i = 0;
    for (; i + 2 <= rows; i += 2, sums += 2 * QX_LANES) {
        __m256i bytes = to_bytes((const int32_t *[]){sums, sums + 8, sums + 16, sums + 24}, &a, &b,
                                 clamp, order, rectified);
        store_some(out + i * stride, low_half(bytes), cols);
        store_some(out + (i + 1) * stride, high_half(bytes), cols);
    }
    if (i < rows)
        store_some(out + i * stride,
                   low_half(to_bytes((const int32_t *[]){sums, sums + 8, sums, sums + 8}, &a, &b,
                                     clamp, order, rectified)),
                   cols);
}

/* At most eight columns: four rows fill the vector. */
QX_TEMPLATE void narrow_rows(size_t rows, size_t cols, const int32_t *sums,
                             const qx_stage_block *stage, uint8_t *out, size_t stride,
                             bool rectified)
{
    right_shift8 m = prepare(load256(stage->mantissa), load256(stage->shift));
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    byte_clamp clamp = byte_clamp_of(stage);
    size_t i = 0;
    for (; i + 4 <= rows; i += 4, sums += 4 * QX_LANES) {
        __m256i bytes = to_bytes((const int32_t *[]){sums, sums + 16, sums + 32, sums + 48}, &m, &m,
                                 clamp, order, rectified);
        store_four(out + i * stride, stride, bytes, cols);
    }
    for (; i < rows; i++, sums += QX_LANES)
        store_some(out + i * stride,
                   low_half(to_bytes((const int32_t *[]){sums, sums, sums, sums}, &m, &m, clamp,
                                     order, rectified)),
                   cols);
}

QX_TEMPLATE void shifted_rows(size_t rows, size_t cols, const int32_t *sums,
                              const qx_stage_block *stage, uint8_t *out, size_t stride,
                              bool rectified)
{
    if (cols == QX_LANES)
        wide_rows(rows, QX_LANES, sums, stage, out, stride, false, rectified);
    else if (cols > 8)
        wide_rows(rows, cols, sums, stage, out, stride, false, rectified);
    else if (cols == 8)
        narrow_rows(rows, 8, sums, stage, out, stride, rectified);
    else
        narrow_rows(rows, cols, sums, stage, out, stride, rectified);
}

/* Double rounding to 8 bits with any multipliers, as when one channel of a block shifts left. Takes
 * whole vectors of output, from 8 columns or 16, and says how many rows that was. */
QX_TEMPLATE size_t double_rows(size_t rows, size_t cols, const int32_t *sums,
                               const qx_stage_block *block, uint8_t *out, size_t stride)
{
    multiplier8 m[2] = {stage_lanes(block, 0).multiplier, stage_lanes(block, cols - 8).multiplier};
    byte_clamp clamp = byte_clamp_of(block);
    size_t halves = cols / 8, i = 0;
    for (; i + 4 / halves <= rows; i += 4 / halves) {
        __m256i x[4];
        for (size_t v = 0; v < 4; v++)
            x[v] =
                multiply8(load256(sums + (i + v / halves) * QX_LANES + v % halves * 8), m[v % 2]);
        __m256i bytes = unshuffle_bytes(pack_bytes(x, clamp));
        if (cols == 8) {
            store_four(out + i * stride, stride, bytes, cols);
        } else {
            store128(out + i * stride, low_half(bytes));
            store128(out + (i + 1) * stride, high_half(bytes));
        }
    }
    return i;
}

static void general_rows(size_t rows, size_t cols, const int32_t *sums, const qx_stage_block *block,
                         uint8_t *out, size_t stride)
{
    qx_type type = block->type;
    size_t size = qx_type_size(type);
    size_t done = 0;
    if (cols % 8 == 0 && size == 1 && block->scaling == QX_SCALE_DOUBLE &&
        block->offset > -(1 << 14) && block->offset < 1 << 14) /* which is added in 16 bits */
        done = cols == 8 ? double_rows(rows, 8, sums, block, out, stride)
                         : double_rows(rows, QX_LANES, sums, block, out, stride);
    for (size_t j = 0; j < cols && done < rows; j += 8) {
        stage8 stage = stage_lanes(block, j);
        for (size_t i = done; i < rows; i++) {
            __m256i y = apply_stage8(load256(sums + i * QX_LANES + j), &stage);
            if (j + 8 <= cols) {
                store8(out + i * stride, j, type, y);
            } else {
                uint8_t whole[sizeof y];
                store8(whole, 0, type, y);
                memcpy(out + i * stride + j * size, whole, (cols - j) * size);
            }
        }
    }
}

void qx_avx2_stage(size_t rows, size_t cols, const int32_t *sums, const qx_stage_block *stage,
                   uint8_t *out, size_t out_stride)
{
    if (stage->form == QX_FORM_RECTIFIED)
        shifted_rows(rows, cols, sums, stage, out, out_stride, true);
    else if (stage->form == QX_FORM_RIGHT_SHIFT)
        shifted_rows(rows, cols, sums, stage, out, out_stride, false);
    else if (cols == QX_LANES && qx_stage_changes_nothing(stage))
        for (size_t i = 0; i < rows; i++)
            memcpy(out + i * out_stride, sums + i * QX_LANES, QX_LANES * sizeof *sums);
    else
        general_rows(rows, cols, sums, stage, out, out_stride);
}

void qx_avx2_stage_unpacked(size_t rows, int32_t *sums, const qx_stage_block *stage, uint8_t *out,
                            size_t out_stride)
{
    if (stage->form == QX_FORM_RECTIFIED) {
        wide_rows(rows, QX_LANES, sums, stage, out, out_stride, true, true);
    } else if (stage->form == QX_FORM_RIGHT_SHIFT) {
        wide_rows(rows, QX_LANES, sums, stage, out, out_stride, true, false);
    } else {
        for (int32_t *row = sums; row < sums + rows * QX_LANES; row += QX_LANES)
            store256(row + 4, _mm256_permute4x64_epi64(load256(row + 4), 0x4E));
        general_rows(rows, QX_LANES, sums, stage, out, out_stride);
    }
}

void qx_avx2_stage_across(size_t cols, const int32_t *sums, const qx_stage_block *stages,
                          uint8_t *out)
{
    byte_clamp clamp = byte_clamp_of(stages);
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    for (size_t j = 0; j < cols; j += QX_LANES, sums += QX_LANES, stages++) {
        size_t count = qx_min(QX_LANES, cols - j);
        if (stages->form == QX_FORM_GENERAL) {
            qx_avx2_stage(1, count, sums, stages, out + j * qx_type_size(stages->type), 0);
            continue;
        }
        right_shift8 a = prepare(load256(stages->mantissa), load256(stages->shift));
        right_shift8 b = prepare(load256(stages->mantissa + 8), load256(stages->shift + 8));
        const int32_t *const twice[] = {sums, sums + 8, sums, sums + 8};
        store_some(out + j, low_half(to_bytes(twice, &a, &b, clamp, order, false)), count);
    }
}

static void gather(size_t rows, size_t cols, const uint8_t *in, size_t in_stride,
                   const int32_t *col_terms, const int32_t *row_terms, int32_t *sums)
{
    if (cols < QX_LANES) {
        qx_portable_gather(rows, cols, in, in_stride, col_terms, row_terms, sums);
        return;
    }
    __m256i terms[2] = {load256(col_terms), load256(col_terms + 8)};
    for (size_t i = 0; i < rows; i++) {
        __m256i own = _mm256_set1_epi32(row_terms ? row_terms[i] : 0);
        for (size_t h = 0; h < 2; h++)
            store256(sums + i * QX_LANES + 8 * h,
                     _mm256_add_epi32(load256(in + i * in_stride + 32 * h),
                                      _mm256_add_epi32(terms[h], own)));
    }
}

void qx_install_avx2_stage(qx_kernels *kernels)
{
    kernels->stage = qx_avx2_stage;
    kernels->gather = gather;
}
