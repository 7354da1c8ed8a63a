/* Loads libunwind and our library side by side, and compares all that they say, frame by frame.
   Arguments: the two libraries, and the prefix of the names to use in ours. */
#define _GNU_SOURCE
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "check.h"

#define TEXT(name) #name
#define EXPANDED_TEXT(name) TEXT(name)
#define MAX_FRAMES 256

#if defined __x86_64__
static const int callee_saved[] = {UNW_X86_64_RBX, UNW_X86_64_RBP, UNW_X86_64_R12,
                                   UNW_X86_64_R13, UNW_X86_64_R14, UNW_X86_64_R15};
#elif defined __aarch64__
static const int callee_saved[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
#else
static const int callee_saved[] = {4, 5, 6, 7, 8, 9, 10, 11};
#endif
/* Except on x86-64, libunwind's backtrace mostly gives an address that is one less than its cursor's.
   In Thumb code, its offsets are one too small. */
#ifdef __x86_64__
#define IS_ALIKE(ours, theirs) ((ours) == (theirs))
#else
#define IS_ALIKE(ours, theirs) ((unw_word_t)(ours) - (unw_word_t)(theirs) <= 1)
#endif
/* On ARM, libunwind 1.6 reads junk from a signal frame, and may then crash. */
#ifdef __arm__
#define THEIRS_CROSSES_SIGNALS 0
#else
#define THEIRS_CROSSES_SIGNALS 1
#endif
#define SAVED_COUNT (int)(sizeof callee_saved / sizeof *callee_saved)

struct library {
    int (*backtrace)(void **, int);
    int (*init_local)(unw_cursor_t *, unw_context_t *);
    int (*step)(unw_cursor_t *);
    int (*get_reg)(unw_cursor_t *, int, unw_word_t *);
    int (*is_signal_frame)(unw_cursor_t *);
    int (*get_proc_name)(unw_cursor_t *, char *, size_t, unw_word_t *);
    int (*get_proc_info)(unw_cursor_t *, unw_proc_info_t *);
    const char *(*strerror)(int);
    const char *(*regname)(int);
};

struct frame {
    unw_word_t ip, sp, saved[SAVED_COUNT], offset;
    int unknown, is_signal_frame, name_status, info_status;
    char name[64];
    unw_proc_info_t info;
};

static struct library theirs, ours;
static int compared_frames, signal_frames, named_frames;

static void *find(void *handle, const char *prefix, const char *name) {
    char full_name[100];
    snprintf(full_name, sizeof full_name, "%s%s_%s", prefix, EXPANDED_TEXT(UNW_TARGET), name);
    void *symbol = dlsym(handle, full_name);
    CHECK(symbol);
    return symbol;
}

static struct library load(const char *path, const char *prefix) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    CHECK(handle);
#define FIND(prefix, name) .name = find(handle, prefix, #name)
    return (struct library){
        .backtrace = dlsym(handle, "unw_backtrace"),
        FIND(prefix, init_local), FIND(prefix, step), FIND(prefix, get_reg),
        FIND(prefix, is_signal_frame), FIND(prefix, get_proc_name), FIND(prefix, get_proc_info),
        FIND("_U", strerror), FIND("_U", regname),
    };
}

static int walk(const struct library *library, unw_context_t *context, struct frame *frames) {
    unw_cursor_t cursor;
    int count = 0, status;
    memset(frames, 0, MAX_FRAMES * sizeof *frames);
    CHECK(library->init_local(&cursor, context) == 0);
    do {
        struct frame *frame = &frames[count++];
        CHECK(library->get_reg(&cursor, UNW_REG_IP, &frame->ip) == 0);
        CHECK(library->get_reg(&cursor, UNW_REG_SP, &frame->sp) == 0);
        for (int index = 0; index < SAVED_COUNT; index++)
            frame->unknown += library->get_reg(&cursor, callee_saved[index], &frame->saved[index]) != 0;
        frame->is_signal_frame = library->is_signal_frame(&cursor) > 0;
        frame->name_status = library->get_proc_name(&cursor, frame->name, sizeof frame->name, &frame->offset);
        frame->info_status = library->get_proc_info(&cursor, &frame->info);
        if (library == &theirs && frame->is_signal_frame && !THEIRS_CROSSES_SIGNALS)
            return count;
        status = library->step(&cursor);
    } while (status > 0 && count < MAX_FRAMES);
    CHECK(library == &theirs || status == 0);
    return count;
}

static void print(const char *title, const struct frame *frames, int count) {
    for (const struct frame *at = frames; at < frames + count; at++)
        printf("%s %3d: ip %zx sp %zx unknown %d signal %d %s+%zx (%d) %zx..%zx (%d)\n", title, (int)(at - frames),
               (size_t)at->ip, (size_t)at->sp, at->unknown, at->is_signal_frame, at->name, (size_t)at->offset,
               at->name_status, (size_t)at->info.start_ip, (size_t)at->info.end_ip, at->info_status);
    fflush(stdout);
}

static void compare_frames(const struct frame *expected, const struct frame *found) {
    CHECK(found->ip == expected->ip && found->sp == expected->sp);
    CHECK(found->is_signal_frame == expected->is_signal_frame);
    CHECK(found->unknown == 0 && memcmp(found->saved, expected->saved, sizeof found->saved) == 0);
    /* For a function without a symbol, libunwind gives the nearest one before it. We do not. */
    if (expected->name_status == 0 && expected->ip - expected->offset - found->info.start_ip <= 2) {
        CHECK(found->name_status == 0 && IS_ALIKE(found->offset, expected->offset));
        named_frames += strcmp(found->name, expected->name) == 0;
    }
    if (expected->info_status == 0) {
        CHECK(found->info_status == 0);
        CHECK(found->info.start_ip == expected->info.start_ip);
        CHECK(found->info.end_ip == expected->info.end_ip);
        CHECK(found->info.lsda == expected->info.lsda && found->info.handler == expected->info.handler);
    }
    compared_frames++;
}

NOINLINE static void compare_cursors(void) {
    static struct frame expected[MAX_FRAMES], found[MAX_FRAMES];
    unw_context_t context;
    unw_getcontext(&context);
    int expected_count = walk(&theirs, &context, expected), count = walk(&ours, &context, found);
    print("libunwind", expected, expected_count);
    print("ours     ", found, count);
    int was_held_back = !THEIRS_CROSSES_SIGNALS && expected[expected_count - 1].is_signal_frame;
    CHECK(was_held_back ? count > expected_count + 3 : count >= expected_count && expected_count > 3);
    CHECK(strcmp(found[0].name, "compare_cursors") == 0);
    for (int index = 0; index < expected_count; index++)
        compare_frames(&expected[index], &found[index]);
    for (int index = 0; index < count; index++)
        signal_frames += found[index].is_signal_frame;
}

NOINLINE static void compare_backtraces(int size) {
    void *frames[2][MAX_FRAMES] = {{0}};
    int counts[2];
    /* One call site serves both. */
    for (volatile int index = 0; index < 2; index++)
        counts[index] = (index ? ours : theirs).backtrace(frames[index], size);
    CHECK(counts[1] >= counts[0] && counts[1] <= size && (size == MAX_FRAMES || counts[1] == size));
    for (int index = 0; index < counts[0]; index++)
        CHECK(IS_ALIKE(frames[1][index], frames[0][index]));
    CHECK(counts[1] == MAX_FRAMES || !frames[1][counts[1]]);
}

NOINLINE static void compare(void) {
    compare_cursors();
    compare_backtraces(MAX_FRAMES);
    compare_backtraces(3);
}

/* The places to compare at */

/* Each level keeps values of its own in callee-saved registers. */
NOINLINE static long descend(long depth, long a, long b, long c) {
    if (depth == 0)
        return compare(), 0;
    return descend(depth - 1, a * 3 + 1, b * 5 + 2, c * 7 + 3) * a + b / depth + c;
}

static int compare_while_sorting(const void *left, const void *right) {
    compare();
    return *(const int *)left - *(const int *)right;
}

static void handle(int signal) {
    THEIRS_CROSSES_SIGNALS ? compare() : compare_cursors();
    if (signal == SIGUSR1)
        raise(SIGUSR2);
}

static void in_nested_handlers(int flags) {
    static char room[1 << 20];
    stack_t stack = {.ss_sp = room, .ss_size = sizeof room};
    struct sigaction action = {.sa_handler = handle, .sa_flags = flags};
    CHECK(sigaltstack(&stack, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR2, &action, NULL) == 0);
    raise(SIGUSR1);
}

/* It stays loaded, since libunwind's backtrace would apply its rules to the next one in its place. */
static void in_library(const char *path) {
    void (*call_back)(void (*)(void)) = dlsym(dlopen(path, RTLD_NOW), "call_back");
    call_back(compare);
}

static void clean_up(int *unused) {
    (void)unused;
    fflush(stdout);
}

/* With -fexceptions, the clean-up gives this function a personality routine and data for it. */
NOINLINE static void *everywhere(void *unused) {
    __attribute__((cleanup(clean_up))) int guard = 0;
    int numbers[] = {3, 1, 4, 2};
    void (*volatile may_throw)(void) = compare;
    may_throw();
    descend(100, 1, 2, 3);
    qsort(numbers, 4, sizeof *numbers, compare_while_sorting);
    in_nested_handlers(0);
    in_nested_handlers(SA_ONSTACK | SA_SIGINFO);
    in_library("./small.so");
    in_library("./large.so");
    return unused;
}

int main(int count, char **arguments) {
    pthread_t thread;
    CHECK(count == 4);
    theirs = load(arguments[1], "_UL");
    ours = load(arguments[2], arguments[3]);
    for (int code = -12; code <= 2; code++)
        CHECK(strcmp(ours.strerror(code), theirs.strerror(code)) == 0);
    for (int index = 0; index < SAVED_COUNT; index++)
        CHECK(strcmp(ours.regname(callee_saved[index]), theirs.regname(callee_saved[index])) == 0);
    everywhere(NULL);
    CHECK(pthread_create(&thread, NULL, everywhere, NULL) == 0 && pthread_join(thread, NULL) == 0);
    printf("%d frames, %d of signals, %d with the same name\n", compared_frames, signal_frames, named_frames);
    CHECK(signal_frames == 12 && named_frames > 250);
    puts("passed");
    return 0;
}
