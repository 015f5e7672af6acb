/* REAL, IMAG and COMPLEX_ABS, and what other operators need for complex64. */
#include "ops/elementwise/elementwise.h"
#include "ops/routine.h"
#include "primitives/routines/fourier.h"

qx_view qx_complex_part(qx_view view, qx_part part)
{
    view.type = QX_FLOAT32;
    view.place.offset += part * sizeof(float);
    for (size_t axis = 0; axis < view.shape.rank; axis++)
        view.strides[axis] *= 2;
    return view;
}

/* (a + bi)(c + di) = (ac - bd) + (ad + bc)i, with each step rounded. */
qx_status qx_emit_complex_mul(const qx_node *node, const qx_views *v)
{
    qx_program *program = node->program;
    qx_view a[2], b[2], results[2];
    for (qx_part part = QX_REAL_PART; part <= QX_IMAGINARY_PART; part++) {
        a[part] = qx_complex_part(v->a, part);
        b[part] = qx_complex_part(v->b, part);
        a[part] = qx_dense_view(QX_FLOAT32, &v->a.shape, qx_densify(program, &a[part]));
        b[part] = qx_dense_view(QX_FLOAT32, &v->b.shape, qx_densify(program, &b[part]));
    }
    for (qx_part part = QX_REAL_PART; part <= QX_IMAGINARY_PART; part++) {
        qx_view first = qx_temporary_view(program, QX_FLOAT32, &v->out.shape);
        qx_view second = qx_temporary_view(program, QX_FLOAT32, &v->out.shape);
        results[part] = qx_temporary_view(program, QX_FLOAT32, &v->out.shape);
        qx_function_args multiply = qx_function_of(QX_FN_MUL);
        qx_function_args join = qx_function_of(part == QX_REAL_PART ? QX_FN_SUB : QX_FN_ADD);
        QX_TRY(qx_emit_function(node, multiply, &first, &a[QX_REAL_PART], &b[part]));
        QX_TRY(qx_emit_function(node, multiply, &second, &a[QX_IMAGINARY_PART], &b[!part]));
        QX_TRY(qx_emit_function(node, join, &results[part], &first, &second));
    }
    for (qx_part part = QX_REAL_PART; part <= QX_IMAGINARY_PART; part++) {
        qx_view target = qx_complex_part(v->out, part);
        qx_emit_copy(program, &target, &results[part]);
    }
    return QX_OK;
}

static qx_status check(const qx_node *node)
{
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_COMPLEX64_BIT, "input", node->why));
    return qx_expect_type(qx_output(node), QX_FLOAT32_BIT, "output", node->why);
}

static qx_status copy_part(const qx_node *node, const qx_views *v, qx_part part)
{
    qx_view from = qx_complex_part(v->a, part);
    qx_emit_copy(node->program, &v->out, &from);
    return QX_OK;
}

static qx_status lower_real(const qx_node *node, const qx_views *v)
{
    return copy_part(node, v, QX_REAL_PART);
}

static qx_status lower_imag(const qx_node *node, const qx_views *v)
{
    return copy_part(node, v, QX_IMAGINARY_PART);
}

static qx_status lower_abs(const qx_node *node, const qx_views *v)
{
    qx_magnitude_args args = {0};
    qx_routine routine = {QX_ROUTINE(magnitude, &args), .rows = 1,
                          .cols = qx_shape_elements(&v->a.shape), .cycles = 4};
    return qx_emit_routine(node, routine, QX_OPERANDS(v->out.place, v->a.place));
}

const qx_elementwise_op qx_op_real = {
    .def = QX_CHECKED_DEF("REAL", 1, NULL, check),
    .plain = lower_real,
};

const qx_elementwise_op qx_op_imag = {
    .def = QX_CHECKED_DEF("IMAG", 1, NULL, check),
    .plain = lower_imag,
};

const qx_elementwise_op qx_op_complex_abs = {
    .def = QX_CHECKED_DEF("COMPLEX_ABS", 1, NULL, check),
    .plain = lower_abs,
};
