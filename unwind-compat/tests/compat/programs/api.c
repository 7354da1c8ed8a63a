/* A program as users write it, with libunwind's header. It checks what only our library does. */
#define _GNU_SOURCE
#include <libunwind.h>
#include <signal.h>
#include <string.h>

#include "check.h"

/* Newer than some versions of the header. */
__attribute__((weak)) int unw_backtrace2(void **, int, unw_context_t *, int);

#define GUARD 0x5a5a5a5a

static unw_word_t get(unw_cursor_t *cursor, int number) {
    unw_word_t value;
    CHECK(unw_get_reg(cursor, number, &value) == 0);
    return value;
}

static int is_named(unw_cursor_t *cursor, const char *expected) {
    char name[64];
    return unw_get_proc_name(cursor, name, sizeof name, NULL) == 0 && strcmp(name, expected) == 0;
}

NOINLINE static void nothing_is_written_past_a_struct(void) {
    struct { unw_context_t value; unsigned guard; } context = {.guard = GUARD};
    struct { unw_cursor_t value; unsigned guard; } cursor = {.guard = GUARD};
    struct { unw_proc_info_t value; unsigned guard; } info = {.guard = GUARD};
    char name[8] = "-------";
    unw_getcontext(&context.value);
    CHECK(unw_init_local(&cursor.value, &context.value) == 0);
    CHECK(unw_get_proc_info(&cursor.value, &info.value) == 0);
    CHECK(info.value.start_ip < get(&cursor.value, UNW_REG_IP) && get(&cursor.value, UNW_REG_IP) < info.value.end_ip);
    CHECK(unw_get_proc_name(&cursor.value, name, 4, NULL) == -UNW_ENOMEM);
    CHECK(memcmp(name, "not\0---", 8) == 0);
    while (unw_step(&cursor.value) > 0) {
    }
    CHECK(unw_step(&cursor.value) == 0);
    CHECK(context.guard == GUARD && cursor.guard == GUARD && info.guard == GUARD);
}

NOINLINE static void a_cursor_can_be_copied_at_any_depth(int depth) {
    if (depth > 0)
        return a_cursor_can_be_copied_at_any_depth(depth - 1);
    /* The two lie an odd number of words apart. */
    static struct { unw_cursor_t even; unw_word_t gap; unw_cursor_t odd; } cursors;
    void *frames[128];
    unw_context_t context;
    int count = unw_backtrace(frames, 128);
    unw_getcontext(&context);
    CHECK(count > 100 && unw_init_local(&cursors.even, &context) == 0);
    for (int index = 1; index < count; index++) {
        unw_cursor_t *from = index % 2 ? &cursors.even : &cursors.odd;
        unw_cursor_t *to = index % 2 ? &cursors.odd : &cursors.even;
        *to = *from;
        memset(from, 0xff, sizeof *from);
        CHECK(unw_step(to) == 1 && get(to, UNW_REG_IP) == (unw_word_t)frames[index]);
    }
}

NOINLINE static void what_is_not_offered_fails(void) {
    unw_context_t context;
    unw_cursor_t cursor;
    unw_accessors_t accessors = {0};
    unw_word_t value;
    unw_getcontext(&context);
    CHECK(unw_init_local2(&cursor, &context, 2) == -UNW_EINVAL);
    CHECK(unw_init_local2(&cursor, &context, 0) == 0);
    CHECK(unw_get_reg(&cursor, 999, &value) == -UNW_EBADREG);
    CHECK(unw_set_reg(&cursor, UNW_REG_IP, 0) == -UNW_EREADONLYREG);
    CHECK(unw_resume(&cursor) == -UNW_EINVAL);
    CHECK(is_named(&cursor, "what_is_not_offered_fails") && unw_step(&cursor) == 1);
    CHECK(unw_create_addr_space(&accessors, 0) == NULL);
    CHECK(unw_init_remote(&cursor, NULL, &context) == -UNW_EINVAL && unw_step(&cursor) <= 0);

    CHECK(unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_PER_THREAD) == 0);
    CHECK(unw_set_cache_size(unw_local_addr_space, 1024, 0) == 0);
    unw_flush_cache(unw_local_addr_space, 0, 0);
}

static void handle_fault(int signal, siginfo_t *details, void *raw_context) {
    (void)signal, (void)details;
#ifdef __arm__
    unw_context_t *context = (unw_context_t *)&((ucontext_t *)raw_context)->uc_mcontext.arm_r0;
#else
    unw_context_t *context = raw_context;
#endif
    unw_cursor_t cursor;
    void *frames[8];
    CHECK(unw_init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME) == 0 && get(&cursor, UNW_REG_IP) == 0);
    CHECK(unw_step(&cursor) == 1 && is_named(&cursor, "call_through_null"));
    CHECK(unw_backtrace2(frames, 8, context, UNW_INIT_SIGNAL_FRAME) > 3);
    CHECK(frames[0] == NULL && frames[1] == (void *)get(&cursor, UNW_REG_IP));
    CHECK(unw_step(&cursor) == 1 && is_named(&cursor, "main"));
    _exit(write(1, "passed\n", 7) != 7);
}

NOINLINE static void call_through_null(void) {
    struct sigaction action = {.sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO};
    void (*volatile function)(void) = NULL;
    sigaction(SIGSEGV, &action, NULL);
    function();
}

int main(void) {
    nothing_is_written_past_a_struct();
    a_cursor_can_be_copied_at_any_depth(100);
    what_is_not_offered_fails();
    call_through_null();
    return 1;
}
