#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace text {
namespace {
bool is_long(const std::string &word) { return word.size() > 3; }
}

struct Counter {
    virtual ~Counter() = default;
    virtual void operator+=(const std::string &word) {
        if (word.empty()) throw std::runtime_error("empty");
        counts[word] += is_long(word) ? 2 : 1;
    }
    std::map<std::string, int> counts;
};

template <typename T> __attribute__((noinline)) void by_length(std::vector<T> &items) {
    std::sort(items.begin(), items.end(), [](const T &a, const T &b) { return a.size() < b.size(); });
}
}

int main(int count, char **arguments) {
    std::vector<std::string> words(arguments, arguments + count);
    text::by_length(words);
    auto counter = std::make_unique<text::Counter>();
    for (const auto &word : words) *counter += word;
    std::printf("%zu\n", counter->counts.size());
}
