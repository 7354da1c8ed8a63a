/* The C half of callbacks.go. */
void again(int depth);

static volatile unsigned sink;

__attribute__((noinline)) void grind(void) {
    for (int i = 0; i < 50000; i++) sink = sink * 5 + 1;
}

void descend(int depth) {
    grind();
    again(depth);
    sink++;
}
