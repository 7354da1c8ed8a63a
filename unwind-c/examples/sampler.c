// Profiles two threads, and saves the result: sampler [profile.svg | .json | .pprof | .folded]

#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unwind_c.h>

static void check(uwc_status status) {
    if (status != UWC_OK) {
        fprintf(stderr, "sampler: %s\n", uwc_last_error());
        exit(1);
    }
}

static unsigned long fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

// Keeps this thread busy for a quarter of a second.
static void *work(void *name) {
    uwc_scope scope;
    struct timespec used;
    volatile unsigned long result = 20;
    check(uwc_register_thread(name));
    check(uwc_push_name(&scope, "counting rabbits"));
    do {
        result = fibonacci(20 + result % 2);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (used.tv_sec == 0 && used.tv_nsec < 250000000);
    check(uwc_pop(&scope));
    return NULL;
}

int main(int count, char **arguments) {
    const char *path = count > 1 ? arguments[1] : "profile.svg";
    uwc_sampler_options options;
    uwc_sampler *sampler;
    uwc_recording *recording;
    uwc_totals totals;
    pthread_t helper;

    UWC_PREPARE(&options);
    options.frequency = 500;
    check(uwc_sampler_start(&options, &sampler));
    if (pthread_create(&helper, NULL, work, "helper") != 0) return 1;
    work("main");
    pthread_join(helper, NULL);
    check(uwc_sampler_stop(sampler, &recording));

    UWC_PREPARE(&totals);
    check(uwc_recording_totals(recording, &totals));
    check(uwc_recording_save(recording, path, UWC_FORMAT_BY_NAME, "rabbits"));
    printf("%s has %lu samples, %lu of them complete\n", path, (unsigned long)totals.samples,
           (unsigned long)totals.complete_samples);
    check(uwc_recording_free(recording));
    return 0;
}
