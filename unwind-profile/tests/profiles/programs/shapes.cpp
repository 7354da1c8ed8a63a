// Needs no library, so it can be built for Windows and macOS without their SDKs.
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif

extern "C" void imported(int);
static volatile int sink;

namespace geo {
static inline __attribute__((always_inline)) void inlined(int n) { sink = n * 7; }
__attribute__((noinline)) static void hidden(int n) { inlined(n); }

template <typename T> struct Box {
    EXPORT __attribute__((noinline)) void fill(T n) {
        hidden(n);
#ifdef __APPLE__
        imported(n);
#endif
        sink = 0;
    }
};
template struct Box<int>;
}
