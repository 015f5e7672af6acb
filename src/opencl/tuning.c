/* Tuning: timing every method and tile for a convolution's shape on the user's device. Other
 * primitives are bound by memory, and have no tiles to choose from.
 *
 * The choices are timed on pseudo-random data. One counts only if it gives the same bytes as the
 * ladder's own choice, which goes first. */
#include "opencl/ladder.h"

#include "base/hash.h"
#include "primitives/samples.h"

#include <inttypes.h>
#include <stdio.h>

/* A later choice must take less than this share of the time, or noise would decide. */
static const double clear_win = 0.97;

typedef struct {
    char text[64];
} tuning_key;

/* In the cache. The fingerprint in the key fixes what the numbers mean. */
typedef struct {
    uint32_t entry; /* its place in the ladder, or UINT32_MAX for the ladder's own choice */
    uint32_t candidate;
} stored_choice;

/* Covers all that decides which kernels take a convolution, and how fast they are. */
static tuning_key key_of(const qx_cl *cl, const qx_primitive *primitive,
                         const qx_constants *constants)
{
    const qx_conv *conv = &primitive->conv;
    const size_t sizes[] = {cl->facts.tensor_cores,
                            primitive->samples,
                            conv->batch,
                            conv->groups,
                            conv->depth,
                            conv->channels,
                            conv->in_type,
                            conv->weight_type,
                            conv->weight_zero != 0,
                            conv->stage.type,
                            conv->stage.scaling,
                            conv->residual.present,
                            qx_is_constant(constants, QX_OPERAND_WEIGHTS),
                            qx_is_constant(constants, QX_OPERAND_BIAS)};
    uint64_t hash = qx_hash(QX_HASH_START, sizes, sizeof sizes);
    hash = qx_hash(hash, &conv->y, sizeof conv->y);
    hash = qx_hash(hash, &conv->x, sizeof conv->x);
    hash = qx_hash(hash, &conv->in, sizeof conv->in);
    hash = qx_hash(hash, &conv->out, sizeof conv->out);
    hash = qx_hash(hash, &conv->weights, sizeof conv->weights);
    hash = qx_hash(hash, primitive->alignments, sizeof primitive->alignments);
    tuning_key key;
    snprintf(key.text, sizeof key.text, "tuned %016" PRIx64 " %016" PRIx64, cl->fingerprint, hash);
    return key;
}

qx_status qx_cl_recall_tuned(qx_cl *cl, const qx_primitive *primitive,
                             const qx_constants *constants, qx_cl_tuned *tuned, qx_message *why)
{
    uint8_t *data = NULL;
    size_t bytes = 0;
    if (primitive->kind == QX_PRIMITIVE_CONV &&
        !qx_cl_cache_load(&cl->cache, cl->allocator, key_of(cl, primitive, constants).text, &data,
                          &bytes))
        return QX_FAIL_MEMORY(why);
    stored_choice stored = {.entry = UINT32_MAX};
    tuned->timed = data && bytes == sizeof stored;
    if (tuned->timed)
        memcpy(&stored, data, sizeof stored);
    qx_free(cl->allocator, data);
    if (stored.entry < cl->ladder_length &&
        qx_cl_offers(cl, &cl->ladder[stored.entry], primitive->kind))
        *tuned = (qx_cl_tuned){
            .timed = true, .entry = &cl->ladder[stored.entry], .candidate = stored.candidate};
    return QX_OK;
}

typedef struct {
    qx_cl *cl;
    qx_trial trial;
    qx_cl_trial on_device;
    qx_cl_wishes *wishes; /* if not NULL, nothing is run */
    uint8_t *expected;    /* the output of the ladder's own choice */
    qx_cl_tuned best;
    double best_seconds;
} race;

/* A choice that fails to launch, or differs, is left out. */
static qx_status time_choice(race *r, qx_cl_tuned choice, const qx_cl_planned *planned,
                             qx_message *why)
{
    double seconds = 0;
    qx_status status = qx_cl_run_trial(r->cl, &r->on_device, planned, &seconds, why);
    if (status != QX_OK)
        return status == QX_NO_MEMORY ? status : QX_OK;
    if (seconds < clear_win * r->best_seconds &&
        qx_trial_agrees(&r->trial, r->on_device.output, r->expected, NULL)) {
        r->best = choice;
        r->best_seconds = seconds;
    }
    return QX_OK;
}

static qx_status time_own_choice(race *r, qx_message *why)
{
    qx_constants constants = qx_trial_constants(&r->trial);
    qx_cl_planned *planned = NULL;
    QX_TRY(qx_cl_descend(r->cl, &r->trial.primitive, &constants, &planned, why));
    qx_status status = qx_cl_run_trial(r->cl, &r->on_device, planned, &r->best_seconds, why);
    if (status == QX_OK)
        memcpy(r->expected, r->on_device.output, r->trial.bytes[QX_OPERAND_OUTPUT]);
    qx_cl_release(&r->cl->backend, planned);
    return status;
}

static qx_status time_entry(race *r, qx_cl_entry *entry, qx_message *why)
{
    qx_cl_choice choice = qx_cl_choice_of(entry, true);
    for (size_t count = 1; choice.candidate < count; choice.candidate++) {
        qx_constants constants = qx_trial_constants(&r->trial);
        qx_cl_attempt attempt = {.primitive = &r->trial.primitive,
                                 .constants = &constants,
                                 .choice = choice,
                                 .wishes = r->wishes};
        QX_TRY(qx_cl_try(r->cl, &attempt, why));
        count = attempt.candidate_count;
        if (!attempt.planned)
            continue;
        qx_status status = r->cl->reference ? qx_cl_require_exact(r->cl, entry, why) : QX_OK;
        if (status == QX_OK)
            status = time_choice(r, (qx_cl_tuned){.entry = entry, .candidate = choice.candidate},
                                 attempt.planned, why);
        qx_cl_release(&r->cl->backend, attempt.planned);
        if (status != QX_OK)
            return status == QX_NO_MEMORY ? status : QX_OK;
    }
    return QX_OK;
}

static qx_status time_entries(race *r, qx_message *why)
{
    for (size_t i = 0; i < r->cl->ladder_length; i++)
        if (qx_cl_offers(r->cl, &r->cl->ladder[i], QX_PRIMITIVE_CONV))
            QX_TRY(time_entry(r, &r->cl->ladder[i], why));
    return QX_OK;
}

static qx_status build_every_choice(race *r, qx_message *why)
{
    qx_cl_wishes wishes = {0};
    r->wishes = &wishes;
    qx_status status = time_entries(r, why);
    r->wishes = NULL;
    if (status == QX_OK)
        status = qx_cl_build_wishes(r->cl, &wishes, why);
    qx_free(r->cl->allocator, wishes.recipes);
    return status;
}

static qx_status run_race(race *r, const qx_primitive *primitive, const qx_constants *constants,
                          qx_message *why)
{
    qx_trial *trial = &r->trial;
    trial->primitive = *primitive;
    qx_merge_samples(&trial->primitive);
    trial->primitive.samples = 1; /* any that could not be merged would repeat the same launches */
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
        trial->constant[k] = qx_is_constant(constants, k);
    qx_trial_add_conv_operands(trial, QX_FILL_BYTES);
    r->expected = qx_trial_alloc(trial, trial->bytes[QX_OPERAND_OUTPUT]);
    if (trial->out_of_memory)
        return QX_FAIL_MEMORY(why);
    if (r->cl->builds_in_parallel)
        QX_TRY(build_every_choice(r, why));
    QX_TRY(time_own_choice(r, why));
    return time_entries(r, why);
}

qx_status qx_cl_tune(qx_cl *cl, const qx_primitive *primitive, const qx_constants *constants,
                     qx_cl_tuned *tuned, qx_message *why)
{
    if (primitive->kind != QX_PRIMITIVE_CONV)
        return QX_OK;
    race r = {.cl = cl, .on_device = {.trial = &r.trial}};
    qx_trial_init(&r.trial, cl->allocator);
    qx_status status = run_race(&r, primitive, constants, why);
    qx_cl_free_trial(cl, &r.on_device);
    qx_trial_free(&r.trial);
    if (status != QX_OK)
        return status;

    *tuned = r.best;
    stored_choice stored = {.entry =
                                r.best.entry ? (uint32_t)(r.best.entry - cl->ladder) : UINT32_MAX,
                            .candidate = (uint32_t)r.best.candidate};
    qx_lock_take(&cl->lock);
    bool had_memory =
        qx_cl_cache_store(&cl->cache, cl->allocator, key_of(cl, primitive, constants).text,
                          (const uint8_t *)&stored, sizeof stored);
    qx_lock_release(&cl->lock);
    return had_memory ? QX_OK : QX_FAIL_MEMORY(why);
}
