/* What the elementwise operators share. Each is a function of plain numbers, and a way to lower the
 * quantized forms. None looks for scalar constants or chains: the compiler's tabulate pass does. */
#ifndef QX_OPS_ELEMENTWISE_ELEMENTWISE_H
#define QX_OPS_ELEMENTWISE_ELEMENTWISE_H

#include "ops/elementwise/function.h"
#include "ops/quantization.h"

/* A node's placed output and its first two inputs. A lone input is also the second. */
typedef struct {
    qx_view out, a, b;
} qx_views;

typedef qx_status qx_lowering(const qx_node *node, const qx_views *views);

typedef struct {
    qx_op_def def;
    qx_function function;
    unsigned plain_types, quantized_types; /* a type in both is quantized if it has a scale */
    qx_lowering *plain;                    /* NULL to emit the function as it is */
    qx_lowering *quantized;
    unsigned outcomes; /* of a comparison */
} qx_elementwise_op;

static inline const qx_elementwise_op *qx_elementwise_op_of(const qx_node *node)
{
    return (const qx_elementwise_op *)node->op;
}

bool qx_node_is_quantized(const qx_node *node);

/* a * b / (c * d), with each operation rounded to binary32 or else to binary64. */
double qx_scale_ratio(bool in_f32, float a, float b, float c, float d);

/* That choice, for an operator that has no rule of its own in qx_arithmetic. */
bool qx_ratios_in_f32(const qx_node *node);

/* Operators that add first shift their inputs left by so many bits, to keep fractions
 * (sections 3.2 and 3.3). */
enum { QX_SQUARED_DIFFERENCE_HEADROOM = 7 /* for int8 */, QX_ADD_N_HEADROOM = 19 };

static inline int qx_add_headroom(qx_type type)
{
    return type == QX_INT16 ? 15 : 20;
}

/* Whether a quantized ADD or SUB takes the path of pot_scale_int16; and if so, the exponents of the
 * scales of its inputs and its output. */
bool qx_adds_by_shifts(const qx_node *node, int exponents[3]);

/* Scales int32 sums of the first input's elements, less its zero point, into the output. */
qx_status qx_emit_scaled_sums(const qx_node *node, const qx_view *out, const qx_view *sums);

typedef enum { QX_REAL_PART, QX_IMAGINARY_PART } qx_part;

/* One float32 of each element of a complex64 view. */
qx_view qx_complex_part(qx_view view, qx_part part);

qx_status qx_emit_complex_mul(const qx_node *node, const qx_views *views);

/* Whether a quantized comparison scales its inputs, or else compares the stored values. */
bool qx_comparison_rescales(const qx_node *node);

/* Checks that the inputs have one of the operator's types, and the same one. */
qx_status qx_check_elementwise_inputs(const qx_node *node);

/* The same, and that the output has it too. */
qx_status qx_check_elementwise(const qx_node *node);

/* Broadcasts, places the output, and calls one of the operator's lowerings. */
qx_status qx_lower_elementwise(const qx_node *node);

/* The `def` of an operator, and of one that needs no check of its own. */
#define QX_CHECKED_DEF(op_name, inputs, specs, checker)                                            \
    {                                                                                              \
        .name = (op_name), .required_inputs = (inputs), .most_inputs = (inputs),                   \
        .elementwise = true, .options = (specs), .check = (checker), .lower = qx_lower_elementwise \
    }
#define QX_ELEMENTWISE_DEF(name, inputs, specs)                                                    \
    QX_CHECKED_DEF(name, inputs, specs, qx_check_elementwise)

/* Adds a table of `entry`, which is given a stored value less the input's zero point, and returns
 * steps from the output's. Its results are saturated. The input and output have one size. Plans
 * share a table by the bytes of its context, which so may point only to code. */
typedef int64_t qx_entry_fn(const void *context, int32_t x);
void qx_emit_table(const qx_node *node, const qx_views *views, qx_entry_fn *entry,
                   const void *context, size_t context_bytes);

/* Adds the table of a float function: with every entry for 8 bits (section 6.5), and interpolated
 * for int16 (section 4.2). Where `g` gives a NaN, its value is `undefined`. */
void qx_emit_float_table(const qx_node *node, const qx_views *views, float (*g)(float),
                         float undefined);

#endif
