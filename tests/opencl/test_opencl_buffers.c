/* qexact/opencl.h: the caller's own queue and buffers. */
#include "fixture.h"

enum { BATCH = 5, BYTES = BATCH * SAMPLE_BYTES, ROOM = 2048, UNTOUCHED = 0x5A };

static qx_cl_api cl;
static cl_device_id device;
static cl_context owner;
static cl_command_queue queue;
static qx_context *context;
static samples set;

/* ROOM bytes that are UNTOUCHED, but for a copy of `data` at `offset`. */
static cl_mem make_buffer(cl_mem_flags flags, size_t offset, const void *data, size_t bytes)
{
    uint8_t all[ROOM];
    memset(all, UNTOUCHED, ROOM);
    memcpy(all + offset, data, bytes);
    cl_mem buffer = cl.CreateBuffer(owner, flags | CL_MEM_COPY_HOST_PTR, ROOM, all, NULL);
    CHECK(buffer != NULL);
    return buffer;
}

/* Checks that a buffer is as make_buffer() would make it, and releases it. */
static void check_buffer(cl_mem buffer, size_t offset, const void *data, size_t bytes)
{
    uint8_t got[ROOM], want[ROOM];
    memset(want, UNTOUCHED, ROOM);
    memcpy(want + offset, data, bytes);
    CHECK_EQ(cl.EnqueueReadBuffer(queue, buffer, CL_TRUE, 0, ROOM, got, 0, NULL, NULL), 0);
    CHECK(!memcmp(got, want, ROOM));
    cl.ReleaseMemObject(buffer);
}

static void run_at(size_t in_offset, size_t out_offset, cl_mem_flags out_flags)
{
    qx_session *session = network_session(context, NULL, BATCH, QX_SESSION_WHOLE_BATCH);
    qx_opencl_buffer in = {make_buffer(CL_MEM_READ_ONLY, in_offset, set.input, BYTES), in_offset};
    qx_opencl_buffer out = {make_buffer(out_flags, 0, "", 0), out_offset};
    CHECK_OK(context, qx_opencl_enqueue_session(session, &in, &out));
    qx_session_destroy(session);
    check_buffer(out.memory, out_offset, set.expected, BYTES);
    check_buffer(in.memory, in_offset, set.input, BYTES);
}

static void sessions_take_any_offset(void)
{
    run_at(0, 0, CL_MEM_READ_WRITE);
    run_at(16, 48, CL_MEM_READ_WRITE);
    run_at(1, ROOM - BYTES, CL_MEM_READ_WRITE);
    run_at(ROOM - BYTES, 0, CL_MEM_WRITE_ONLY);
}

static void passes_take_any_offset(void)
{
    size_t real = runtime_of(context)->device_calls.buffer_bytes;
    shrink_device(context);
    sessions_take_any_offset();
    runtime_of(context)->device_calls.buffer_bytes = real;
}

static void runs_on_the_device_and_on_the_host_mix(void)
{
    qx_session *session = network_session(context, NULL, BATCH, 0);
    qx_opencl_buffer in = {make_buffer(CL_MEM_READ_WRITE, 3, set.input, BYTES), 3};
    qx_opencl_buffer out = {make_buffer(CL_MEM_READ_WRITE, 0, "", 0), 5};
    for (int i = 0; i < 3; i++) {
        CHECK_OK(context, qx_opencl_enqueue_session(session, &in, &out));
        CHECK_OK(context, run_and_check(session, set));
    }
    check_buffer(out.memory, 5, set.expected, BYTES);
    cl.ReleaseMemObject(in.memory);
    qx_session_destroy(session);
}

static void refuses(qx_session *session, qx_opencl_buffer in, qx_opencl_buffer out, const char *why)
{
    CHECK_EQ(qx_opencl_enqueue_session(session, &in, &out), QX_INVALID);
    CHECK_CONTAINS(qx_context_error(context), why);
}

static void unfit_buffers_are_refused(void)
{
    qx_session *session = network_session(context, NULL, BATCH, 0);
    cl_context other = cl.CreateContext(NULL, 1, &device, NULL, NULL, NULL);
    qx_opencl_buffer good = {make_buffer(CL_MEM_READ_WRITE, 0, "", 0), 0};
    qx_opencl_buffer read_only = {make_buffer(CL_MEM_READ_ONLY, 0, "", 0), 0};
    qx_opencl_buffer write_only = {make_buffer(CL_MEM_WRITE_ONLY, 0, "", 0), 0};
    qx_opencl_buffer foreign = {cl.CreateBuffer(other, CL_MEM_READ_WRITE, ROOM, NULL, NULL), 0};

    refuses(session, (qx_opencl_buffer){0}, good, "input 0: its buffer is NULL");
    refuses(session, read_only, (qx_opencl_buffer){good.memory, ROOM - BYTES + 1}, "do not fit");
    refuses(session, read_only, (qx_opencl_buffer){good.memory, SIZE_MAX}, "do not fit");
    refuses(session, good, read_only, "output 0: its buffer is read-only");
    refuses(session, write_only, good, "input 0: its buffer is write-only");
    refuses(session, foreign, good, "not a buffer of the queue's cl_context");
    refuses(session, good, good, "overlaps input 0");
    refuses(session, good, (qx_opencl_buffer){good.memory, BYTES - 1}, "overlaps input 0");
    CHECK_EQ(qx_opencl_enqueue_session(session, NULL, NULL), QX_INVALID);
    CHECK_EQ(qx_opencl_enqueue_session(NULL, &good, &good), QX_INVALID);

    check_buffer(good.memory, 0, "", 0);
    cl.ReleaseMemObject(read_only.memory);
    cl.ReleaseMemObject(write_only.memory);
    cl.ReleaseMemObject(foreign.memory);
    cl.ReleaseContext(other);
    qx_session_destroy(session);
}

/* Adds 1 to the first two of every three int32 values, in place. */
static void operators_work_in_place_and_keep_gaps(void)
{
    const int32_t gap = 0x5A5A5A5A, before[] = {1 << 24, -7, gap, 0, 99};
    const int32_t after[] = {(1 << 24) + 1, -6, gap, 1, 100};
    qx_tensor strided = {QX_INT32, {2, {2, 2}}, .strides = {3, 1}};
    qx_output_stage stage = {
        .struct_size = sizeof stage, .kind = QX_STAGE_INTEGER, .multiplier = {1, 0}, .offset = 1};
    qx_stage_desc desc = {
        .struct_size = sizeof desc, .input = strided, .stage = &stage, .output = strided};
    qx_op *op = NULL;
    CHECK_OK(context, qx_stage_configure(context, &desc, &op));
    for (size_t offset = 0; offset < 8; offset += 3) {
        qx_opencl_buffer both = {make_buffer(CL_MEM_READ_WRITE, offset, before, sizeof before),
                                 offset};
        CHECK_EQ(qx_opencl_enqueue_op(op, &both, &(qx_opencl_buffer){both.memory, offset + 4}),
                 QX_INVALID);
        CHECK_OK(context, qx_opencl_enqueue_op(op, &both, &both));
        check_buffer(both.memory, offset, after, sizeof after);
    }
    qx_op_destroy(op);
}

static void a_queue_must_suit(void)
{
    qx_context *made = NULL;
    qx_message why;
    qx_context_options options = {.struct_size = sizeof options, .backend = "portable"};
    CHECK(qx_opencl_context_queue(context) == queue);
    CHECK_EQ(qx_opencl_context_create(NULL, NULL, &made, &why), QX_INVALID);
    CHECK_EQ(qx_opencl_context_create(&options, queue, &made, &why), QX_INVALID);

    cl_command_queue unordered =
        cl.CreateCommandQueue(owner, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    if (unordered) {
        CHECK_EQ(qx_opencl_context_create(NULL, unordered, &made, &why), QX_UNSUPPORTED);
        CHECK_CONTAINS(why.text, "in order");
        cl.ReleaseCommandQueue(unordered);
    }
    CHECK(made == NULL);
}

static void a_cpu_context_has_no_queue(void)
{
    qx_context *cpu = NULL;
    CHECK_OK(NULL, qx_context_create(NULL, &cpu, NULL));
    CHECK(qx_opencl_context_queue(cpu) == NULL);
    CHECK_EQ(qx_opencl_programs_compiled(cpu), 0);
    qx_session *session = network_session(cpu, NULL, 1, 0);
    CHECK_EQ(qx_opencl_enqueue_session(session, NULL, NULL), QX_INVALID);
    CHECK_CONTAINS(qx_context_error(cpu), "not opencl");
    qx_session_destroy(session);
    qx_context_destroy(cpu);
}

int main(void)
{
    qx_context *chooser = opencl_context((qx_context_options){0});
    cl = runtime_of(chooser)->api;
    device = runtime_of(chooser)->device;
    owner = cl.CreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = cl.CreateCommandQueue(owner, device, 0, NULL);
    CHECK_OK(NULL, qx_opencl_context_create(NULL, queue, &context, NULL));
    qx_context_destroy(chooser);

    /* From here on, only the context keeps these two alive. */
    cl.ReleaseCommandQueue(queue);
    cl.ReleaseContext(owner);

    set = samples_make(BATCH);
    RUN(sessions_take_any_offset);
    RUN(passes_take_any_offset);
    RUN(runs_on_the_device_and_on_the_host_mix);
    RUN(unfit_buffers_are_refused);
    RUN(operators_work_in_place_and_keep_gaps);
    RUN(a_queue_must_suit);
    RUN(a_cpu_context_has_no_queue);
    samples_free(set);
    qx_context_destroy(context);
    return check_finish();
}
