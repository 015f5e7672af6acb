/* The formulas of docs/arithmetic.md, one element or one row at a time, with no thought of speed.
 * They use nothing of the library but qexact/fixedpoint.h. */
#ifndef QX_TESTS_FORMULAS_H
#define QX_TESTS_FORMULAS_H

#include "standalone/array.h"

/* Q of section 1.2. */
qx_multiplier multiplier_of(double real);

/* M2 as a stand-alone operator has it, with nothing wrapping. */
double scaled_twice(int64_t x, qx_multiplier m);

/* A whole number, or an infinity, clamped to a type. */
int32_t saturated(double value, qx_type type);

/* Section 6.1: the clamp of an output. */
int32_t activated(double value, const qx_tensor *output, qx_activation activation);

/* Section 2.2. Without a stage, the sum itself. */
int32_t staged(int32_t sum, const qx_output_stage *stage, size_t column, qx_type type);

/* A table of section 4.2, which notes the entries that have had a part in a result. */
typedef struct {
    int32_t at[513];
    bool used[513];
} interpolated;

typedef struct {
    interpolated exp, recip;
} softmax_tables;

softmax_tables softmax_tables_read(void);

/* Step 1 of section 4.1. */
qx_multiplier softmax_multiplier(float beta, float scale);
int32_t softmax_cut_off(qx_multiplier multiplier);

/* The fixed quantization of a softmax's output. */
qx_tensor softmax_output(qx_type from, qx_type to, qx_shape shape);

/* Sections 4.1 and 4.3. Only int16 inputs need the tables. */
array expected_softmax(const qx_softmax_desc *desc, const array *input, softmax_tables *tables);

/* Section 5.1. */
array expected_layer_norm(const qx_layer_norm_desc *desc, const array *input, const array *weights,
                          const array *bias);

#endif
