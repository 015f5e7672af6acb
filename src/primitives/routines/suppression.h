/* Non-maximum suppression of one class, hard or soft. docs/operators/movement.md defines it. */
#ifndef QX_PRIMITIVES_ROUTINES_SUPPRESSION_H
#define QX_PRIMITIVES_ROUTINES_SUPPRESSION_H

#include "primitives/routines/exp.h"

/* The words of the third input. The last is an int32, and the others are float32. */
enum {
    QX_SUPPRESS_OVERLAP,
    QX_SUPPRESS_SCORE,
    QX_SUPPRESS_SIGMA,
    QX_SUPPRESS_BOXES,
    QX_SUPPRESS_SETTINGS
};

/* Has one span. Inputs: the boxes, their scores, and the settings. The output's 32-bit words are
 * `most` indices, `most` scores, their count, and then room for a candidate of each box. */
typedef struct {
    uint32_t most;
} qx_suppress_args;

typedef struct {
    float score;
    uint32_t box;
    uint32_t compared; /* how many of the chosen boxes have already lowered its score */
} qx_candidate;

enum { QX_CANDIDATE_WORDS = 3 };

QX_INLINE qx_candidate qx_candidate_at(qx_in heap, size_t i)
{
    qx_candidate candidate;
    candidate.score = QX_ELEMENT(float, heap, QX_CANDIDATE_WORDS *i);
    candidate.box = QX_ELEMENT(uint32_t, heap, QX_CANDIDATE_WORDS * i + 1);
    candidate.compared = QX_ELEMENT(uint32_t, heap, QX_CANDIDATE_WORDS * i + 2);
    return candidate;
}

QX_INLINE void qx_put_candidate(qx_out heap, size_t i, qx_candidate candidate)
{
    QX_ELEMENT(float, heap, QX_CANDIDATE_WORDS *i) = candidate.score;
    QX_ELEMENT(uint32_t, heap, QX_CANDIDATE_WORDS * i + 1) = candidate.box;
    QX_ELEMENT(uint32_t, heap, QX_CANDIDATE_WORDS * i + 2) = candidate.compared;
}

/* The references keep candidates in libstdc++'s binary heap, which decides the order of equal
 * scores. So these two move entries exactly as that does. This one fills the hole at `place`. */
static inline void qx_raise_candidate(qx_out heap, size_t place, qx_candidate candidate)
{
    while (place && qx_less(qx_candidate_at(heap, (place - 1) / 2).score, candidate.score)) {
        qx_put_candidate(heap, place, qx_candidate_at(heap, (place - 1) / 2));
        place = (place - 1) / 2;
    }
    qx_put_candidate(heap, place, candidate);
}

/* Takes the top, and leaves `left` entries. The hole sinks to a leaf, and the last entry fills it.
 */
static inline qx_candidate qx_take_best_candidate(qx_out heap, size_t left)
{
    qx_candidate best = qx_candidate_at(heap, 0);
    size_t hole = 0;
    while (2 * hole + 1 < left) {
        size_t child = 2 * hole + 1;
        if (child + 1 < left &&
            !qx_less(qx_candidate_at(heap, child + 1).score, qx_candidate_at(heap, child).score))
            child++;
        qx_put_candidate(heap, hole, qx_candidate_at(heap, child));
        hole = child;
    }
    qx_raise_candidate(heap, hole, qx_candidate_at(heap, left));
    return best;
}

/* As C++'s min and max, these give the first operand if either is a NaN. */
QX_INLINE float qx_lesser(float a, float b)
{
    return qx_less(b, a) ? b : a;
}

QX_INLINE float qx_greater(float a, float b)
{
    return qx_less(a, b) ? b : a;
}

/* Of two boxes that are each given by any two opposite corners. */
static inline float qx_corner_overlap(qx_in boxes, size_t a, size_t b)
{
    float area_a = 1, area_b = 1, shared = 1;
    for (size_t axis = 0; axis < 2; axis++) {
        float a0 = qx_get_float(boxes, 4 * a + axis), a1 = qx_get_float(boxes, 4 * a + axis + 2);
        float b0 = qx_get_float(boxes, 4 * b + axis), b1 = qx_get_float(boxes, 4 * b + axis + 2);
        float a_low = qx_lesser(a0, a1), a_high = qx_greater(a0, a1);
        float b_low = qx_lesser(b0, b1), b_high = qx_greater(b0, b1);
        float common = qx_sub(qx_lesser(a_high, b_high), qx_greater(a_low, b_low));
        area_a = qx_mul(area_a, qx_sub(a_high, a_low));
        area_b = qx_mul(area_b, qx_sub(b_high, b_low));
        shared = qx_mul(shared, qx_greater(common, 0.0F));
    }
    if (qx_less_equal(area_a, 0.0F) || qx_less_equal(area_b, 0.0F))
        return 0.0F;
    return qx_divide(shared, qx_sub(qx_add(area_a, area_b), shared));
}

/* Compares a candidate with the boxes that were chosen since it was last looked at, newest first,
 * and lowers its score. False if one of them removes it. */
static inline bool qx_outlasts_chosen(qx_span s, qx_candidate *candidate, uint32_t chosen)
{
    float sigma = qx_get_float(s.in[2], QX_SUPPRESS_SIGMA);
    for (uint32_t k = chosen; k > candidate->compared; k--) {
        float overlap =
            qx_corner_overlap(s.in[0], candidate->box, QX_ELEMENT(uint32_t, s.out, k - 1));
        if (qx_less_equal(qx_get_float(s.in[2], QX_SUPPRESS_OVERLAP), overlap))
            return false;
        if (qx_less(0.0F, sigma)) {
            float exponent = qx_mul(qx_mul(qx_divide(-0.5F, sigma), overlap), overlap);
            candidate->score = qx_mul(candidate->score, qx_expf(exponent));
        }
        if (qx_less_equal(candidate->score, qx_get_float(s.in[2], QX_SUPPRESS_SCORE)))
            return false;
    }
    candidate->compared = chosen;
    return true;
}

QX_INLINE void qx_suppress_routine(const qx_suppress_args *p, qx_span s)
{
    size_t most = p->most, left = 0;
    qx_out heap = s.out + (2 * most + 1) * sizeof(uint32_t);
    float least = qx_get_float(s.in[2], QX_SUPPRESS_SCORE);
    for (uint32_t box = 0; box < QX_ELEMENT(uint32_t, s.in[2], QX_SUPPRESS_BOXES); box++) {
        qx_candidate candidate = {.score = qx_get_float(s.in[1], box), .box = box, .compared = 0};
        if (qx_less(least, candidate.score))
            qx_raise_candidate(heap, left++, candidate);
    }
    for (size_t i = 0; i < 2 * most; i++)
        QX_ELEMENT(uint32_t, s.out, i) = 0;

    uint32_t chosen = 0;
    for (size_t wanted = left < most ? left : most; left && chosen < wanted;) {
        qx_candidate candidate = qx_take_best_candidate(heap, --left);
        float score = candidate.score;
        if (!qx_outlasts_chosen(s, &candidate, chosen))
            continue;
        if (qx_equal(candidate.score, score)) {
            QX_ELEMENT(uint32_t, s.out, chosen) = candidate.box;
            qx_put_float(s.out, most + chosen++, score);
        }

        /* As in the references a chosen box goes back too, and is then removed by itself. */
        if (qx_less(least, candidate.score))
            qx_raise_candidate(heap, left++, candidate);
    }
    QX_ELEMENT(uint32_t, s.out, 2 * most) = chosen;
}

#endif
