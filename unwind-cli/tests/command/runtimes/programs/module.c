/* Built for WebAssembly. The known chain is outer > middle > inner. */
#define KEPT __attribute__((noinline))

KEPT unsigned inner(unsigned x) {
    for (unsigned i = x % 8; i < 12; i++) x = (x ^ x >> 7) * 40503 + i;
    return x;
}

KEPT unsigned middle(unsigned x) { return inner(x) + inner(~x); }

KEPT unsigned outer(unsigned x) {
    for (int i = 0; i < 5000; i++) x += middle(x);
    return x;
}
