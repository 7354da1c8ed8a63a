// What C++ adds: exceptions and their landing pads, thunks, static constructors and libstdc++.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define KEEP __attribute__((noinline))

static volatile int seed = 2;

struct Guard {
    KEEP Guard() { seed = seed + 1; }
    KEEP ~Guard() { seed = seed - 1; }
};
static Guard before_main;

struct Named {
    virtual ~Named() = default;
    virtual std::string name() const = 0;
};

struct Sized {
    virtual ~Sized() = default;
    virtual int size(int scale) const = 0;
};

// Calls through the second base go by way of thunks.
struct Box : Named, virtual Sized {
    KEEP std::string name() const override { return "a box that holds " + std::to_string(seed); }
    KEEP int size(int scale) const override { return scale * static_cast<int>(name().size()); }
};

KEEP static int inheritance(const Sized &sized) {
    auto named = dynamic_cast<const Named *>(&sized);
    return sized.size(seed) + named->name()[0];
}

KEEP static int containers() {
    std::map<std::string, std::vector<int>> groups;
    for (const char *key : {"oak", "elm", "oak", "yew", "oak"}) groups[key].push_back(seed ^ *key);
    auto &oaks = groups.at("oak");
    std::function<bool(int, int)> later = [&](int a, int b) { return a + seed > b; };
    std::stable_sort(oaks.begin(), oaks.end(), later);
    return oaks.front();
}

KEEP static int fails(int depth) {
    Guard guard;
    if (!depth) throw std::out_of_range("too deep");
    return depth > 99 ? 0 : fails(depth - 1) * seed;
}

KEEP static int passes_it_on(int size) {
    auto scratch = static_cast<volatile char *>(__builtin_alloca(size * 16));
    try {
        return fails(1);
    } catch (const std::logic_error &error) {
        *scratch = *error.what();
        throw;
    }
}

KEEP static int exceptions() {
    try {
        return passes_it_on(seed);
    } catch (...) {
        return seed;
    }
}

int main() {
    std::shared_ptr<Sized> box = std::make_shared<Box>();
    int total = inheritance(*box) + containers() + exceptions();
    std::thread([box, &total] { total += box->size(1); }).join();
    return total == 0;
}
