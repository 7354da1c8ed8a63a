/* Matches with PCRE2's JIT. Its code uses rbp for data, and has subroutines that share one frame. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>
#include <time.h>

static const char TEXT[] = "Größe (a (b c) (d (e f) g)) naïve Café café 12.5e3 and so on, and So on";
static const char *const PATTERNS[] = {
    "\\b(\\p{L}+)\\s+\\1\\b.*\\d{4}",
    "\\((?:[^()]++|(?R))*\\)\\s+x",
    "(?:\\w+\\W){3,}?\\X\\R",
};

__attribute__((noinline)) int search(pcre2_code *pattern, pcre2_match_data *found) {
    return 1 + pcre2_match(pattern, (PCRE2_SPTR)TEXT, strlen(TEXT), 0, 0, found, NULL);
}

int main(void) {
    /* Each pattern is freed in its turn, so the next one's code takes its place. */
    for (int round = 0; clock() < CLOCKS_PER_SEC; round++) {
        int error;
        PCRE2_SIZE offset;
        pcre2_code *pattern = pcre2_compile((PCRE2_SPTR)PATTERNS[round % 3], PCRE2_ZERO_TERMINATED,
                                            PCRE2_UTF | PCRE2_UCP | PCRE2_CASELESS, &error, &offset, NULL);
        if (!pattern || pcre2_jit_compile(pattern, PCRE2_JIT_COMPLETE)) return 1;
        pcre2_match_data *found = pcre2_match_data_create_from_pattern(pattern, NULL);
        for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
            for (int i = 0; i < 500; i++) search(pattern, found);
        pcre2_match_data_free(found);
        pcre2_code_free(pattern);
    }
}
