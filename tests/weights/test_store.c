/* The store by itself. */
#include "primitives/store.h"
#include "support/check.h"
#include "support/heap.h"

static heap memory;
static qx_allocator allocator;
static qx_weight_store *store;

static qx_entry *find(size_t number, qx_entry *source)
{
    return qx_store_find(store, &(qx_key){.kind = QX_ENTRY_FOLDED,
                                          .parts = {{&number, sizeof number}},
                                          .sources = &source,
                                          .source_count = source != NULL});
}

static qx_status make_counted(void *count, qx_contents *contents, qx_message *why)
{
    ++*(int *)count;
    *contents = qx_host_contents(&allocator, 1000);
    return contents->memory ? QX_OK : QX_FAIL_MEMORY(why);
}

static void keys_differ_by_kind_parts_and_sources(void)
{
    qx_entry *source = find(0, NULL);
    const qx_key keys[] = {
        {.kind = QX_ENTRY_TABLE, .parts = {{"ab", 2}}},
        {.kind = QX_ENTRY_PACKED, .parts = {{"ab", 2}}},
        {.kind = QX_ENTRY_TABLE, .parts = {{"ac", 2}}},
        {.kind = QX_ENTRY_TABLE, .parts = {{"a", 1}, {"b", 1}}},
        {.kind = QX_ENTRY_TABLE, .parts = {{"ab", 2}}, .sources = &source, .source_count = 1}};
    qx_entry *entries[COUNT(keys)];
    for (size_t i = 0; i < COUNT(keys); i++) {
        entries[i] = qx_store_find(store, &keys[i]);
        for (size_t k = 0; k < i; k++)
            CHECK(entries[i] != entries[k]);
    }
    for (size_t i = 0; i < COUNT(keys); i++) {
        CHECK(qx_store_find(store, &keys[i]) == entries[i]);
        qx_entry_release(entries[i]);
        qx_entry_release(entries[i]);
    }
    qx_entry_release(source);
    CHECK_EQ(memory.live_blocks, 1);
}

static void contents_are_made_once_and_last_while_open(void)
{
    int made = 0;
    void *first = NULL, *second = NULL;
    qx_entry *entry = find(1, NULL);
    size_t closed = memory.live_bytes;
    CHECK(!qx_entry_try_open(entry));
    heap_fail_call(&memory, 0);
    CHECK_EQ(qx_entry_open(entry, make_counted, &made, &first, NULL), QX_NO_MEMORY);
    CHECK_EQ(qx_entry_open(entry, make_counted, &made, &first, NULL), QX_OK);
    CHECK_EQ(qx_entry_open(entry, make_counted, &made, &second, NULL), QX_OK);
    CHECK(made == 2 && first && first == second);
    qx_entry_close(entry);
    CHECK(memory.live_bytes > closed);
    qx_entry_close(entry);
    CHECK_EQ(memory.live_bytes, closed);
    CHECK(!qx_entry_try_open(entry));
    qx_entry_release(entry);
}

/* The chain is too long to be released by recursion. */
static void an_entry_keeps_its_sources_findable(void)
{
    enum { LENGTH = 200000 };
    qx_entry *ends[2] = {NULL, NULL};
    for (size_t i = 0; i < COUNT(ends); i++) {
        for (size_t n = 0; n < LENGTH; n++) {
            qx_entry *next = find(n, ends[i]);
            qx_entry_release(ends[i]);
            ends[i] = next;
        }
    }
    CHECK(ends[0] && ends[0] == ends[1]);
    qx_entry_release(ends[0]);
    CHECK(memory.live_blocks > LENGTH);
    qx_entry_release(ends[1]);
    CHECK_EQ(memory.live_blocks, 1);
}

int main(void)
{
    qx_context_options options = heap_options(&memory, 1);
    allocator =
        (qx_allocator){.allocate = options.allocate, .release = options.release, .user = &memory};
    store = qx_store_create(&allocator);
    RUN(keys_differ_by_kind_parts_and_sources);
    RUN(contents_are_made_once_and_last_while_open);
    RUN(an_entry_keeps_its_sources_findable);
    qx_store_destroy(store);
    return check_finish();
}
