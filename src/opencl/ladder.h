/* The ladder: every method in order of preference, with what is known of each on this device.
 *
 *   gemm_wgmma, gemm_mma, ...      tensor cores
 *   conv_tiled_dot, ...            a dot-product extension
 *   conv_tiled, ..., map, ...      plain OpenCL C 1.2
 *   ..., map_integer_floats, ...   the plain methods again, with no floating-point instruction
 *
 * A step gets the first entry that takes it, has given the known answers, builds and fits. The last
 * group is for a driver whose floats are not what it reports, so each of those is offered only once
 * its original has given a wrong answer. */
#ifndef QX_OPENCL_LADDER_H
#define QX_OPENCL_LADDER_H

#include "opencl/plan.h"
#include "primitives/known_answers.h"

typedef enum {
    QX_CL_UNCHECKED, /* also after a check that could not finish */
    QX_CL_EXACT,
    QX_CL_WRONG,
    QX_CL_DOES_NOT_BUILD
} qx_cl_verdict;

typedef struct qx_cl_entry {
    const qx_cl_method *method;
    const struct qx_cl_entry *original; /* of an entry with integer floats; otherwise NULL */
    char name[64];
    _Atomic qx_cl_verdict verdict;
    qx_message reason; /* for a bad verdict; guarded by verdict_lock */
} qx_cl_entry;

static inline qx_cl_choice qx_cl_choice_of(const qx_cl_entry *entry, bool exploring)
{
    return (qx_cl_choice){
        .method = entry->method, .integer_floats = entry->original != NULL, .exploring = exploring};
}

/* ladder.c */

qx_status qx_cl_make_ladder(qx_cl *cl, qx_message *why);

/* Whether the device has the entry's rung, and the entry may be tried for such a primitive. */
bool qx_cl_offers(const qx_cl *cl, const qx_cl_entry *entry, qx_primitive_kind kind);

/* Plans a step with the ladder's own choice, whatever was tuned. */
qx_status qx_cl_descend(qx_cl *cl, const qx_primitive *primitive, qx_constants *constants,
                        qx_cl_planned **planned, qx_message *why);

/* exam.c */

/* An exam is one entry's way through the known answers. The caller sets the first group. */
typedef struct {
    qx_cl *cl;
    const qx_cl_entry *entry;
    bool thorough;        /* it gets every case, and every tile for those of a first use */
    qx_cl_wishes *wishes; /* if not NULL, nothing is run */

    size_t runs;          /* that gave the right answer */
    uint64_t cases_right; /* a bit for each of qx_known_cases */
    bool wrong, rejected, unfit;
    qx_message reason; /* for the first of those three that is set */
} qx_cl_exam;

/* Fails if the exam could not be finished, which says nothing of the kernels. */
qx_status qx_cl_run_exam(qx_cl_exam *e, qx_message *why);

/* Adds the programs that checking an entry needs: for all cases and tiles, if `thorough`. */
qx_status qx_cl_wish_known_answers(qx_cl *cl, const qx_cl_entry *entry, bool thorough,
                                   qx_cl_wishes *wishes, qx_message *why);

/* verdicts.c */

/* Takes an unchecked entry's verdict from the cache, if it is there. */
qx_status qx_cl_recall_verdict(qx_cl *cl, qx_cl_entry *entry, qx_message *why);

/* Gives QX_OK if the entry is exact, after running the known answers if it has no verdict yet.
 * Otherwise says why not; only QX_NO_MEMORY is then a reason not to try the next entry. */
qx_status qx_cl_require_exact(qx_cl *cl, qx_cl_entry *entry, qx_message *why);

/* Gives an entry the verdict of a finished exam. */
qx_status qx_cl_keep_verdict(qx_cl *cl, qx_cl_entry *entry, const qx_cl_exam *e, qx_message *why);

/* trials.c */

/* A trial's operands on the device. Starts as {trial}. */
typedef struct {
    qx_trial *trial;
    qx_address operands[QX_MAX_OPERANDS];
    uint8_t *output; /* of the latest run, on the host */
} qx_cl_trial;

/* Launches what was planned for the trial's primitive, and reads the output back. With `seconds`,
 * it is then launched a few more times, and that is set to the shortest. */
qx_status qx_cl_run_trial(qx_cl *cl, qx_cl_trial *on_device, const qx_cl_planned *planned,
                          double *seconds, qx_message *why);
void qx_cl_free_trial(qx_cl *cl, qx_cl_trial *on_device);

/* tuning.c */

typedef struct {
    bool timed;
    qx_cl_entry *entry; /* NULL unless something beat the ladder's own choice */
    size_t candidate;   /* of those that its driver lists when exploring */
} qx_cl_tuned;

/* The choice that the cache holds for a step of this shape. */
qx_status qx_cl_recall_tuned(qx_cl *cl, const qx_primitive *primitive,
                             const qx_constants *constants, qx_cl_tuned *tuned, qx_message *why);

/* Times every choice for a step, and stores the fastest. */
qx_status qx_cl_tune(qx_cl *cl, const qx_primitive *primitive, const qx_constants *constants,
                     qx_cl_tuned *tuned, qx_message *why);

#endif
