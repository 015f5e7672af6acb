/* The dot product of four 8-bit pairs, by whichever extension the driver names with a DOT_ macro.
 */
#include "portable/access.cl"

#if defined(DOT_ARM)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#elif defined(DOT_ARM_ACCUMULATE)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#elif defined(DOT_QCOM)
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#endif

/* Adds the four products to an accumulator, which wraps. Khronos's and Qualcomm's accumulating
 * forms saturate instead, so they are not given it. The weights are int8. So are the inputs, except
 * that they are uint8 with DOT_QCOM. */
static inline uint dot_word(uint accumulator, uint inputs, uint weights)
{
#if defined(DOT_KHR)
    return accumulator + as_uint(dot_4x8packed_ss_int(inputs, weights));
#elif defined(DOT_ARM)
    return accumulator + as_uint(arm_dot(as_char4(inputs), as_char4(weights)));
#elif defined(DOT_ARM_ACCUMULATE)
    return as_uint(arm_dot_acc(as_char4(inputs), as_char4(weights), as_int(accumulator)));
#elif defined(DOT_QCOM)
    return accumulator + as_uint(qcom_dot8_acc(weights, inputs, 0));
#else
    int4 products = unpack_bytes(inputs) * unpack_bytes(weights);
    return accumulator + as_uint(products.x + products.y + products.z + products.w);
#endif
}

/* The same inputs with the weights of four columns. */
static inline uint4 dot_quad(uint4 accumulators, uint inputs, uint4 weights)
{
    return (uint4)(dot_word(accumulators.x, inputs, weights.x),
                   dot_word(accumulators.y, inputs, weights.y),
                   dot_word(accumulators.z, inputs, weights.z),
                   dot_word(accumulators.w, inputs, weights.w));
}

/* Adds the four inputs themselves, whose total the weights' zero point multiplies. */
static inline uint add_inputs(uint total, uint inputs)
{
    return dot_word(total, inputs, 0x01010101u);
}
