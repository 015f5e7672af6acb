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

/* What a kernel is specialized for: a qx_stage_form, or the commonest case of a rectified one. */
typedef enum {
    ANY_SIGN,
    RECTIFIED,
    SATURATING /* the offset is the least of the type, and the clamp is all of it */
} stage_case;

static inline stage_case case_of(const qx_stage_block *stage)
{
    if (stage->form != QX_FORM_RECTIFIED)
        return ANY_SIGN;
    return stage->offset == stage->min && stage->max - stage->min == UINT8_MAX ? SATURATING
                                                                               : RECTIFIED;
}

/* Half of a strip's row. The first half finds its odd lanes by a load, which spares a shuffle. */
QX_TEMPLATE __m256i scale(const int32_t *row, size_t half, const right_shift8 *m, stage_case is)
{
    __m256i even = load256(row + 8 * half), wide[2];
    __m256i x[2] = {even, half ? odd_lanes(even) : load256(row + 1)};
    for (int i = 0; i < 2; i++) {
        wide[i] = _mm256_add_epi64(_mm256_mul_epi32(x[i], m->mantissa[i]), m->rounding[i]);
        if (is == ANY_SIGN)
            wide[i] =
                _mm256_sub_epi64(wide[i], _mm256_and_si256(x[i], _mm256_set1_epi64x(1LL << 31)));
    }
    return _mm256_srav_epi32(upper_halves(wide[0], wide[1]), m->shift);
}

/* The bytes of four results of scale(), in order: those of the first two, and of the others. */
typedef struct {
    __m128i first, second;
} byte_rows;

QX_TEMPLATE byte_rows to_bytes(const __m256i x[4], byte_clamp clamp, bool unpacked, stage_case is)
{
    __m256i bytes = is == SATURATING
                        ? _mm256_add_epi8(_mm256_packus_epi16(_mm256_packs_epi32(x[0], x[1]),
                                                              _mm256_packs_epi32(x[2], x[3])),
                                          clamp.min)
                        : pack_bytes(x, clamp);
    __m256i swap_middle = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15));
    bytes = _mm256_shuffle_epi8(bytes, swap_middle);
    __m128i low = low_half(bytes), high = high_half(bytes);
    return unpacked ? (byte_rows){_mm_unpacklo_epi64(low, high), _mm_unpackhi_epi64(low, high)}
                    : (byte_rows){_mm_unpacklo_epi32(low, high), _mm_unpackhi_epi32(low, high)};
}

/* Two rows of sixteen channels, each with the multipliers of its two halves. */
QX_TEMPLATE byte_rows two_rows(const int32_t *first, const right_shift8 m[2], const int32_t *second,
                               const right_shift8 n[2], byte_clamp clamp, bool unpacked,
                               stage_case is)
{
    __m256i x[4] = {scale(first, 0, &m[0], is), scale(first, 1, &m[1], is),
                    scale(second, 0, &n[0], is), scale(second, 1, &n[1], is)};
    return to_bytes(x, clamp, unpacked, is);
}

static inline void prepare_block(const qx_stage_block *stage, bool unpacked, right_shift8 halves[2])
{
    for (size_t h = 0; h < 2; h++) {
        const int32_t *m = stage->mantissa, *s = stage->shift;
        halves[h] = unpacked ? prepare(_mm256_set_m128i(load128(m + 8 + 4 * h), load128(m + 4 * h)),
                                       _mm256_set_m128i(load128(s + 8 + 4 * h), load128(s + 4 * h)))
                             : prepare(load256(m + 8 * h), load256(s + 8 * h));
    }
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
QX_TEMPLATE void store_four(uint8_t *out, size_t stride, byte_rows bytes, size_t cols)
{
    if (cols == 8 && stride == 8) {
        store128(out, bytes.first);
        store128(out + 16, bytes.second);
        return;
    }
    store_some(out, bytes.first, cols);
    store_some(out + stride, _mm_srli_si128(bytes.first, 8), cols);
    store_some(out + 2 * stride, bytes.second, cols);
    store_some(out + 3 * stride, _mm_srli_si128(bytes.second, 8), cols);
}

QX_TEMPLATE void wide_rows(size_t rows, size_t cols, const int32_t *sums,
                           const qx_stage_block *stage, uint8_t *out, size_t stride, bool unpacked,
                           stage_case is)
{
    right_shift8 m[2];
    prepare_block(stage, unpacked, m);
    byte_clamp clamp = byte_clamp_of(stage);
    for (const int32_t *end = sums + rows / 2 * 2 * QX_LANES; sums != end; sums += 2 * QX_LANES) {
        byte_rows bytes = two_rows(sums, m, sums + QX_LANES, m, clamp, unpacked, is);
        store_some(out, bytes.first, cols);
        store_some(out + stride, bytes.second, cols);
        out += 2 * stride;
    }
    if (rows % 2)
        store_some(out, two_rows(sums, m, sums, m, clamp, unpacked, is).first, cols);
}

/* At most eight columns: four rows fill the vector. */
QX_TEMPLATE void narrow_rows(size_t rows, size_t cols, const int32_t *sums,
                             const qx_stage_block *stage, uint8_t *out, size_t stride,
                             stage_case is)
{
    right_shift8 m = prepare(load256(stage->mantissa), load256(stage->shift));
    byte_clamp clamp = byte_clamp_of(stage);
    __m256i x[4];
    size_t i = 0;
    for (; i + 4 <= rows; i += 4) {
        for (size_t k = 0; k < 4; k++)
            x[k] = scale(sums + (i + k) * QX_LANES, 0, &m, is);
        store_four(out + i * stride, stride, to_bytes(x, clamp, false, is), cols);
    }
    for (; i < rows; i++) {
        x[0] = x[1] = x[2] = x[3] = scale(sums + i * QX_LANES, 0, &m, is);
        store_some(out + i * stride, to_bytes(x, clamp, false, is).first, cols);
    }
}

QX_TEMPLATE void shifted_rows(size_t rows, size_t cols, const int32_t *sums,
                              const qx_stage_block *stage, uint8_t *out, size_t stride,
                              stage_case is)
{
    if (cols == QX_LANES)
        wide_rows(rows, QX_LANES, sums, stage, out, stride, false, is);
    else if (cols > 8)
        wide_rows(rows, cols, sums, stage, out, stride, false, is);
    else if (cols == 8)
        narrow_rows(rows, 8, sums, stage, out, stride, is);
    else
        narrow_rows(rows, cols, sums, stage, out, stride, is);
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
            store_four(out + i * stride, stride, (byte_rows){low_half(bytes), high_half(bytes)},
                       cols);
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
    if (case_of(stage) == SATURATING && cols == QX_LANES)
        wide_rows(rows, QX_LANES, sums, stage, out, out_stride, false, SATURATING);
    else if (stage->form == QX_FORM_RECTIFIED)
        shifted_rows(rows, cols, sums, stage, out, out_stride, RECTIFIED);
    else if (stage->form == QX_FORM_RIGHT_SHIFT)
        shifted_rows(rows, cols, sums, stage, out, out_stride, ANY_SIGN);
    else if (cols == QX_LANES && qx_stage_changes_nothing(stage))
        for (size_t i = 0; i < rows; i++)
            memcpy(out + i * out_stride, sums + i * QX_LANES, QX_LANES * sizeof *sums);
    else
        general_rows(rows, cols, sums, stage, out, out_stride);
}

void qx_avx2_stage_unpacked(size_t rows, int32_t *sums, const qx_stage_block *stage, uint8_t *out,
                            size_t out_stride)
{
    if (case_of(stage) == SATURATING) {
        wide_rows(rows, QX_LANES, sums, stage, out, out_stride, true, SATURATING);
    } else if (stage->form == QX_FORM_RECTIFIED) {
        wide_rows(rows, QX_LANES, sums, stage, out, out_stride, true, RECTIFIED);
    } else if (stage->form == QX_FORM_RIGHT_SHIFT) {
        wide_rows(rows, QX_LANES, sums, stage, out, out_stride, true, ANY_SIGN);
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
    size_t j = 0;
    for (; j + 2 * QX_LANES <= cols; j += 2 * QX_LANES, stages += 2) {
        if (stages[0].form == QX_FORM_GENERAL || stages[1].form == QX_FORM_GENERAL)
            break;
        right_shift8 m[2][2];
        prepare_block(&stages[0], false, m[0]);
        prepare_block(&stages[1], false, m[1]);
        byte_rows bytes =
            two_rows(sums + j, m[0], sums + j + QX_LANES, m[1], clamp, false, ANY_SIGN);
        store128(out + j, bytes.first);
        store128(out + j + QX_LANES, bytes.second);
    }
    for (; j < cols; j += QX_LANES, stages++)
        qx_avx2_stage(1, qx_min(QX_LANES, cols - j), sums + j, stages,
                      out + j * qx_type_size(stages->type), 0);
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
