/* The Fourier transform of real images, and the magnitudes of complex numbers.
 *
 * The references transform in binary64 and then round to float32. A device may have no doubles, and
 * float32 would lose the weak frequencies of a strong signal. So each image is scaled by a power of
 * two to fill 64-bit integers, and is transformed in those. */
#ifndef QX_PRIMITIVES_ROUTINES_FOURIER_H
#define QX_PRIMITIVES_ROUTINES_FOURIER_H

#include "primitives/routines/binary64.h"

enum {
    QX_TWIDDLE_BITS = 62,    /* of a twiddle factor's fraction */
    QX_SPECTRUM_BITS = 60,   /* no part of a transform is above 2 to this power */
    QX_NOT_FINITE = 0xFF,    /* a float32's exponent field */
    QX_FLOAT_UNIT_BIAS = 150 /* the last digit of a float32 is worth 2^(field - this) */
};

typedef struct {
    int64_t re, im;
} qx_complex;

/* Both routines have this. An image of in_height by in_width is cut or padded with zeros to
 * `height` by `width`, which are powers of two. Its spectrum is `height` rows of width / 2 + 1
 * qx_complex, and then one more whose `re` is the largest exponent field in the image. */
typedef struct {
    uint32_t in_height, in_width, height, width;
    uint32_t turn;       /* twiddle factor k is exp(-2 pi i k / turn), for k < turn / 2 */
    uint32_t spare_bits; /* how far the largest float's 24 digits are shifted to the left */
} qx_fourier_args;

QX_INLINE qx_complex qx_complex_at(qx_in data, size_t i)
{
    qx_complex z = {QX_ELEMENT(int64_t, data, 2 * i), QX_ELEMENT(int64_t, data, 2 * i + 1)};
    return z;
}

QX_INLINE void qx_put_complex(qx_out data, size_t i, int64_t re, int64_t im)
{
    QX_ELEMENT(int64_t, data, 2 * i) = re;
    QX_ELEMENT(int64_t, data, 2 * i + 1) = im;
}

/* floor(x * twiddle / 2^QX_TWIDDLE_BITS), for |x| < 2^61. */
QX_INLINE int64_t qx_times_twiddle(int64_t x, int64_t twiddle)
{
    x *= 1 << (64 - QX_TWIDDLE_BITS);
#if defined(__OPENCL_VERSION__)
    return mul_hi(x, twiddle);
#elif defined(__SIZEOF_INT128__)
    return (int64_t)(__extension__(__int128) x * twiddle >> 64);
#else
    uint64_t a = (uint64_t)x, b = (uint64_t)twiddle;
    return (int64_t)(qx_high_product(a, b) - (x < 0 ? b : 0) - (twiddle < 0 ? a : 0));
#endif
}

QX_INLINE qx_complex qx_rotate(qx_complex z, qx_complex twiddle)
{
    qx_complex turned = {qx_times_twiddle(z.re, twiddle.re) - qx_times_twiddle(z.im, twiddle.im),
                         qx_times_twiddle(z.re, twiddle.im) + qx_times_twiddle(z.im, twiddle.re)};
    return turned;
}

/* Transforms `count` numbers that are `stride` apart in place, by radix 2. */
static inline void qx_transform(qx_out data, size_t count, size_t stride, qx_in twiddles,
                                size_t turn)
{
    for (size_t i = 1, reversed = 0; i < count; i++) {
        size_t bit = count / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
        if (i < reversed) {
            qx_complex a = qx_complex_at(data, i * stride);
            qx_complex b = qx_complex_at(data, reversed * stride);
            qx_put_complex(data, i * stride, b.re, b.im);
            qx_put_complex(data, reversed * stride, a.re, a.im);
        }
    }
    for (size_t gap = 1, step = turn / 2; gap < count; gap *= 2, step /= 2) {
        for (size_t first = 0; first < count; first += 2 * gap) {
            for (size_t k = 0; k < gap; k++) {
                size_t low = (first + k) * stride, high = low + gap * stride;
                qx_complex a = qx_complex_at(data, low), b = qx_complex_at(data, high);
                if (k)
                    b = qx_rotate(b, qx_complex_at(twiddles, k * step));
                qx_put_complex(data, low, a.re + b.re, a.im + b.im);
                qx_put_complex(data, high, a.re - b.re, a.im - b.im);
            }
        }
    }
}

/* A real row is transformed as `pairs` complex numbers. Entries k and pairs - k of that hold the
 * spectra of the even and of the odd elements, which one more butterfly joins. */
static inline void qx_transform_real(qx_out row, size_t pairs, qx_in twiddles, size_t turn)
{
    qx_transform(row, pairs, 1, twiddles, turn);
    qx_complex sums = qx_complex_at(row, 0);
    qx_put_complex(row, 0, sums.re + sums.im, 0);
    qx_put_complex(row, pairs, sums.re - sums.im, 0);
    for (size_t k = 1, step = turn / 2 / pairs; 2 * k <= pairs; k++) {
        qx_complex a = qx_complex_at(row, k), b = qx_complex_at(row, pairs - k);
        qx_complex even = {(a.re + b.re) >> 1, (a.im - b.im) >> 1};
        qx_complex odd = {(a.im + b.im) >> 1, (b.re - a.re) >> 1};
        odd = qx_rotate(odd, qx_complex_at(twiddles, k * step));
        qx_put_complex(row, k, even.re + odd.re, even.im + odd.im);
        qx_put_complex(row, pairs - k, even.re - odd.re, odd.im - even.im);
    }
}

/* A denormal's digits are worth what those of field 1 are. */
QX_INLINE int32_t qx_exponent_field(uint32_t bits)
{
    int32_t field = (int32_t)(bits >> 23 & 0xFF);
    return field + !field;
}

QX_INLINE int64_t qx_fixed_of(uint32_t bits, int32_t top_field, uint32_t spare_bits)
{
    int32_t down = top_field - qx_exponent_field(bits);
    int64_t digits = (int64_t)((bits & 0x7FFFFF) | (bits & 0x7F800000 ? 0x800000 : 0));
    int64_t size = digits << spare_bits >> (down < 63 ? down : 63);
    return bits >> 31 ? -size : size;
}

/* A span is one image. Inputs: the images and the twiddle factors. Writes the spectra. */
QX_INLINE void qx_fourier_routine(const qx_fourier_args *p, qx_span s)
{
    size_t pairs = p->width / 2, bins = pairs + 1, all = p->height * bins;
    size_t rows = p->in_height < p->height ? p->in_height : p->height;
    size_t cols = p->in_width < p->width ? p->in_width : p->width;
    qx_in image = s.in[0] + (size_t)s.row * p->in_height * p->in_width * sizeof(float);
    qx_out spectrum = s.out + s.row * (all + 1) * sizeof(qx_complex);

    int32_t top_field = 1;
    for (size_t y = 0; y < rows; y++) {
        for (size_t x = 0; x < cols; x++) {
            int32_t field = qx_exponent_field(QX_ELEMENT(uint32_t, image, y * p->in_width + x));
            top_field = field > top_field ? field : top_field;
        }
    }
    qx_put_complex(spectrum, all, top_field, 0);

    for (size_t y = 0; y < p->height; y++) {
        qx_out row = spectrum + y * bins * sizeof(qx_complex);
        size_t given = y < rows ? cols : 0;
        for (size_t x = 0; x < given; x++)
            QX_ELEMENT(int64_t, row, x) = qx_fixed_of(
                QX_ELEMENT(uint32_t, image, y * p->in_width + x), top_field, p->spare_bits);
        for (size_t x = given; x < 2 * bins; x++)
            QX_ELEMENT(int64_t, row, x) = 0;
        if (given && pairs)
            qx_transform_real(row, pairs, s.in[1], p->turn);
    }
    for (size_t x = 0; x < bins && p->height > 1; x++)
        qx_transform(spectrum + x * sizeof(qx_complex), p->height, bins, s.in[1], p->turn);
}

typedef qx_fourier_args qx_fourier_round_args;

/* Rounds spectra to complex64. The grid is images by floats. As in the references, an imaginary
 * part of zero is negative. */
QX_INLINE void qx_fourier_round_routine(const qx_fourier_round_args *p, qx_span s)
{
    size_t floats = (size_t)p->height * (p->width / 2 + 1) * 2;
    qx_in spectrum = s.in[0] + s.row * (floats + 2) * sizeof(int64_t);
    int32_t top_field = (int32_t)QX_ELEMENT(int64_t, spectrum, floats);

    /* The unit may be below the range of float32, so it is applied in two halves. */
    int32_t exponent = top_field - QX_FLOAT_UNIT_BIAS - (int32_t)p->spare_bits;
    float first = qx_power_of_two(exponent / 2), second = qx_power_of_two(exponent - exponent / 2);
    for (size_t i = s.first; i < s.end; i++) {
        int64_t fixed = QX_ELEMENT(int64_t, spectrum, i);
        float x = i % 2 && !fixed ? -0.0F : qx_mul(qx_mul(qx_int64_to_float(fixed), first), second);
        qx_put_float(s.out, s.row * floats + i, top_field == QX_NOT_FINITE ? QX_NAN : x);
    }
}

/* f64[sqrt(x)] for a binary64 x that is not negative, digit by digit. */
QX_COMPACT qx_wide qx_binary64_sqrt(qx_wide x)
{
    enum { DIGITS = 56 }; /* enough to round to 53 */
    int32_t is_odd = x.exponent & 1;
    uint64_t unread = x.high << is_odd, root = 0, rest = 0;
    for (int digit = 0; digit < DIGITS; digit++, unread <<= 2) {
        rest = rest << 2 | unread >> 62;
        bool fits = rest > 4 * root;
        rest -= fits ? 4 * root + 1 : 0;
        root = 2 * root + fits;
    }
    return qx_to_binary64(
        qx_wide_make(root, rest != 0, (x.exponent - is_odd) / 2 + 32 - DIGITS, false));
}

/* f32[sqrt(x^2 + y^2)] with each step in binary64, as glibc's hypotf(). Both are finite. */
static inline float qx_hypot_in_integers(float x, float y)
{
    qx_wide a = qx_wide_of(x), b = qx_wide_of(y);
    qx_wide sum = qx_to_binary64(qx_wide_add(qx_wide_multiply(a, a), qx_wide_multiply(b, b)));
    return qx_to_binary32(qx_binary64_sqrt(sum));
}

QX_INLINE float qx_hypot(float x, float y)
{
    if (qx_equal(qx_abs_float(x), QX_INFINITY) || qx_equal(qx_abs_float(y), QX_INFINITY))
        return QX_INFINITY;
#ifdef __OPENCL_VERSION__
    return qx_is_nan(x) || qx_is_nan(y) ? QX_NAN : qx_hypot_in_integers(x, y);
#else
    return (float)sqrt((double)x * x + (double)y * y);
#endif
}

typedef struct {
    uint32_t unused;
} qx_magnitude_args;

/* Has one row, of complex64. */
QX_INLINE void qx_magnitude_routine(const qx_magnitude_args *p, qx_span s)
{
    (void)p;
    for (size_t i = s.first; i < s.end; i++)
        qx_put_float(s.out, i,
                     qx_hypot(qx_get_float(s.in[0], 2 * i), qx_get_float(s.in[0], 2 * i + 1)));
}

#endif
