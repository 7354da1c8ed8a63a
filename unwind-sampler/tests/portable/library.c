/* A DLL to load and unload. Its path goes in TEST_LIBRARY. */
static volatile int calls;

__declspec(dllexport) void in_the_library(void (*callback)(void)) {
    callback();
    calls++;
}
