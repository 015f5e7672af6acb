/* Non-maximum suppression.
 *
 * Candidates are taken best first, and only those that come up have their boxes decoded. Fast
 * suppression has one for each box. Regular suppression has one for each box and class, and taking
 * them in one order equals merging the classes' own lists. A candidate's key orders it by score,
 * then class, then box; each box and each block of boxes keeps the best key that it has left. */
#ifndef QX_PRIMITIVES_ROUTINES_DETECTION_H
#define QX_PRIMITIVES_ROUTINES_DETECTION_H

#include "primitives/routines/binary64.h"

#define QX_BOX_BLOCK 32

/* A matrix with a row for each box, and how to dequantize its elements. */
typedef struct {
    uint32_t type, stride, first;
    int32_t zero;
    float scale;
} qx_box_table;

typedef struct {
    qx_box_table encodings, scores, anchors;
    float scales[4], least_score, most_overlap;
    uint32_t boxes, classes, most_detections, most_of_class;
    uint32_t labels, spacing; /* the entries that a detection fills, and those that it takes */
    uint32_t regular;

    /* Where things are in the output, in bytes. It starts with the boxes. */
    uint32_t classes_at, scores_at, count_at, heap_at, keys_at, blocks_at;
} qx_detect_args;

typedef qx_detect_args qx_best_scores_args;

QX_COMPACT float qx_box_element(const qx_box_table *table, qx_in data, size_t box, size_t column)
{
    size_t i = box * table->stride + table->first + column;
    return table->type == QX_FLOAT32
               ? qx_get_float(data, i)
               : qx_mul(qx_to_float(qx_get(data, i, table->type) - table->zero), table->scale);
}

/* An integer that is ordered as scores are. That of a NaN is 0, below all others. */
static inline uint32_t qx_score_order(float score)
{
    uint32_t bits = qx_bits_of(score);
    return qx_is_nan(score) ? 0 : bits >> 31 ? 0 - bits : bits | 0x80000000U;
}

static inline uint32_t qx_class_order(const qx_detect_args *p, qx_in scores, size_t box,
                                      size_t label)
{
    return qx_score_order(qx_box_element(&p->scores, scores, box, label));
}

/* The order of each box's best score. Input: the scores. */
QX_INLINE void qx_best_scores_routine(const qx_best_scores_args *p, qx_span s)
{
    size_t classes = p->classes;
    for (size_t box = s.first; box < s.end; box++) {
        size_t first = box * p->scores.stride + p->scores.first;
        uint32_t best = 0;
        if (p->scores.type == QX_FLOAT32) {
            for (size_t i = 0; i < classes; i++) {
                uint32_t order = qx_score_order(qx_get_float(s.in[0], first + i));
                best = order > best ? order : best;
            }
        } else {
            uint8_t top = 0, flip = p->scores.type == QX_INT8 ? 0x80 : 0;
            for (size_t i = 0; i < classes; i++) {
                uint8_t value = s.in[0][first + i] ^ flip;
                top = value > top ? value : top;
            }
            best =
                qx_score_order(qx_mul(qx_to_float(top - flip - p->scores.zero), p->scores.scale));
        }
        QX_ELEMENT(uint32_t, s.out, box) = best;
    }
}

static inline uint64_t qx_candidate_key(const qx_detect_args *p, uint32_t order, uint32_t box,
                                        uint32_t label)
{
    return (uint64_t)order << 32 | ~(label * p->boxes + box);
}

/* The index of the largest of keys [first, end). */
static inline uint32_t qx_best_key(qx_in keys, uint32_t first, uint32_t end)
{
    uint64_t best = 0;
    for (uint32_t i = first; i < end; i++) {
        uint64_t key = QX_ELEMENT(uint64_t, keys, i);
        first = key > best ? i : first;
        best = key > best ? key : best;
    }
    return first;
}

QX_COMPACT void qx_rank_block(const qx_detect_args *p, qx_out out, uint32_t block)
{
    uint32_t first = block * QX_BOX_BLOCK;
    uint32_t end = p->boxes - first < QX_BOX_BLOCK ? p->boxes : first + QX_BOX_BLOCK;
    QX_ELEMENT(uint64_t, out + p->blocks_at, block) =
        QX_ELEMENT(uint64_t, out + p->keys_at, qx_best_key(out + p->keys_at, first, end));
}

/* Replaces a box's key by its next best. */
static inline void qx_retire_key(const qx_detect_args *p, qx_span s, uint32_t box, uint64_t key)
{
    uint64_t next = 0;
    for (uint32_t label = 0; p->regular && label < p->classes; label++) {
        uint64_t other = qx_candidate_key(p, qx_class_order(p, s.in[1], box, label), box, label);
        next = other < key && other > next ? other : next;
    }
    QX_ELEMENT(uint64_t, s.out + p->keys_at, box) = next;
    qx_rank_block(p, s.out, box / QX_BOX_BLOCK);
}

static inline bool qx_all_finite(float a, float b, float c)
{
    return qx_less(qx_abs_float(a), QX_INFINITY) && qx_less(qx_abs_float(b), QX_INFINITY) &&
           qx_less(qx_abs_float(c), QX_INFINITY);
}

/* Gives the top, left, bottom and right. */
QX_COMPACT void qx_decode_box(const qx_detect_args *p, qx_span s, uint32_t box, float *edges)
{
    for (size_t axis = 0; axis < 2; axis++) {
        float shift = qx_box_element(&p->encodings, s.in[0], box, axis);
        float growth = qx_box_element(&p->encodings, s.in[0], box, axis + 2);
        float middle = qx_box_element(&p->anchors, s.in[2], box, axis);
        float size = qx_box_element(&p->anchors, s.in[2], box, axis + 2);
        float centre = qx_mul_add(qx_divide(shift, p->scales[axis]), size, middle);
        float radius =
            qx_mul(qx_mul(qx_fast_exp(qx_divide(growth, p->scales[axis + 2])), size), 0.5F);
        qx_wide factor = qx_wide_of(size);
        if (qx_all_finite(shift, size, middle)) {
            qx_wide move = qx_wide_multiply(qx_binary64_quotient(shift, p->scales[axis]), factor);
            centre = qx_to_binary32(qx_wide_add(qx_to_binary64(move), qx_wide_of(middle)));
        }
        if (qx_all_finite(growth, size, 0)) {
            factor.exponent--;
            radius = qx_to_binary32(qx_wide_multiply(
                qx_binary64_exp(qx_binary64_quotient(growth, p->scales[axis + 2])), factor));
        }
        edges[axis] = qx_sub(centre, radius);
        edges[axis + 2] = qx_add(centre, radius);
    }
}

/* The intersection over the union of a box that is already chosen and another. */
static inline float qx_box_overlap(qx_in chosen, const float *edges)
{
    float area = 1, other = 1, shared = 1;
    for (size_t axis = 0; axis < 2; axis++) {
        float low = qx_get_float(chosen, axis), high = qx_get_float(chosen, axis + 2);
        area = qx_mul(area, qx_sub(high, low));
        other = qx_mul(other, qx_sub(edges[axis + 2], edges[axis]));
        float length = qx_sub(qx_less(edges[axis + 2], high) ? edges[axis + 2] : high,
                              qx_less(low, edges[axis]) ? edges[axis] : low);
        shared = qx_mul(shared, qx_less(length, 0.0F) ? 0.0F : length);
    }
    if (qx_less_equal(area, 0.0F) || qx_less_equal(other, 0.0F))
        return 0;
    return qx_divide(shared, qx_sub(qx_add(area, other), shared));
}

/* Whether a candidate joins the `count` that are chosen. If so, `edges` is its box. */
static inline bool qx_survives(const qx_detect_args *p, qx_span s, uint32_t count, uint32_t box,
                               uint32_t label, float *edges)
{
    uint32_t rivals = 0;
    qx_decode_box(p, s, box, edges);
    for (size_t i = 0; i < count; i++) {
        if (p->regular && !qx_equal(qx_get_float(s.out + p->classes_at, i), qx_to_float(label)))
            continue;
        if (++rivals == p->most_of_class ||
            qx_less(p->most_overlap, qx_box_overlap(s.out + 16 * i * p->spacing, edges)))
            return false;
    }
    return true;
}

QX_COMPACT bool qx_class_precedes(const qx_detect_args *p, qx_span s, uint32_t box, uint32_t a,
                                  uint32_t b)
{
    return qx_class_order(p, s.in[1], box, a) > qx_class_order(p, s.in[1], box, b);
}

#define QX_HEAP(i) QX_ELEMENT(uint32_t, s.out + p->heap_at, i)

/* Fills a hole in a heap whose root is its worst class: the hole sinks to a leaf, and the new class
 * rises from there. */
QX_COMPACT void qx_fill_hole(const qx_detect_args *p, qx_span s, uint32_t box, uint32_t hole,
                             uint32_t size, uint32_t label)
{
    uint32_t top = hole;
    for (uint32_t child = 2 * hole + 1; child < size; hole = child, child = 2 * hole + 1) {
        child +=
            child + 1 < size && !qx_class_precedes(p, s, box, QX_HEAP(child + 1), QX_HEAP(child));
        QX_HEAP(hole) = QX_HEAP(child);
    }
    for (; hole > top && qx_class_precedes(p, s, box, QX_HEAP((hole - 1) / 2), label);
         hole = (hole - 1) / 2)
        QX_HEAP(hole) = QX_HEAP((hole - 1) / 2);
    QX_HEAP(hole) = label;
}

/* Leaves a box's best classes in the heap, in order. Equal scores end where this very heap sort
 * leaves them, as in the reference. */
static inline void qx_sort_classes(const qx_detect_args *p, qx_span s, uint32_t box)
{
    uint32_t size = p->labels;
    for (uint32_t i = 0; i < size; i++)
        QX_HEAP(i) = i;
    for (uint32_t i = size / 2; i-- > 0;)
        qx_fill_hole(p, s, box, i, size, QX_HEAP(i));
    for (uint32_t label = size; label < p->classes; label++)
        if (qx_class_precedes(p, s, box, label, QX_HEAP(0)))
            qx_fill_hole(p, s, box, 0, size, label);
    while (size-- > 1) {
        uint32_t label = QX_HEAP(size);
        QX_HEAP(size) = QX_HEAP(0);
        qx_fill_hole(p, s, box, 0, size, label);
    }
}

/* Has one span. Inputs: the encodings, the scores, the anchors and the result of best_scores. A
 * box's first key names class 0, and is only an upper bound if that class has another score. */
static inline void qx_detect_routine(const qx_detect_args *p, qx_span s)
{
    uint32_t blocks = (p->boxes + QX_BOX_BLOCK - 1) / QX_BOX_BLOCK, count = 0;
    for (uint32_t i = 0; i < p->count_at; i++)
        s.out[i] = 0;
    for (uint32_t box = 0; box < p->boxes; box++)
        QX_ELEMENT(uint64_t, s.out + p->keys_at, box) =
            qx_candidate_key(p, QX_ELEMENT(uint32_t, s.in[3], box), box, 0);
    for (uint32_t block = 0; block < blocks; block++)
        qx_rank_block(p, s.out, block);

    while (blocks && count < p->most_detections) {
        qx_in best = s.out + p->blocks_at;
        uint64_t key = QX_ELEMENT(uint64_t, best, qx_best_key(best, 0, blocks));
        uint32_t order = (uint32_t)(key >> 32), pair = ~(uint32_t)key;
        uint32_t box = pair % p->boxes, label = pair / p->boxes;
        float edges[4];
        if (order < qx_score_order(p->least_score))
            break;
        qx_retire_key(p, s, box, key);
        if ((p->regular && qx_class_order(p, s.in[1], box, label) != order) ||
            !qx_survives(p, s, count, box, label, edges))
            continue;

        QX_HEAP(0) = label;
        if (!p->regular)
            qx_sort_classes(p, s, box);
        for (size_t i = 0, entry = (size_t)count * p->spacing; i < p->labels; i++, entry++) {
            for (size_t k = 0; k < 4; k++)
                qx_put_float(s.out, 4 * entry + k, edges[k]);
            qx_put_float(s.out + p->classes_at, entry, qx_to_float(QX_HEAP(i)));
            qx_put_float(s.out + p->scores_at, entry,
                         qx_box_element(&p->scores, s.in[1], box, QX_HEAP(i)));
        }
        count++;
    }
    qx_put_float(s.out + p->count_at, 0, qx_to_float(count));
}

#undef QX_HEAP

#endif
