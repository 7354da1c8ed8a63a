// Much template code: something large for GCC to compile, and a program to sample on ARM.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <vector>

int work(int round) {
    static const char *const patterns[] = {
        "([a-z]+)@([a-z]+)\\.(com|org)", "(\\d{1,3}\\.){3}\\d{1,3}", "\\b(\\w+)\\s+\\1\\b", "(a|e|i|o|u)+[^aeiou ]*",
    };
    const std::string text = "write to to info@example.org or 192.0.2.17, round " + std::to_string(round);
    const std::regex pattern(patterns[round % 4]);
    std::map<std::string, int> counts;
    for (std::sregex_iterator match(text.begin(), text.end(), pattern), end; match != end; ++match) {
        counts[match->str()] += match->position();
    }
    std::vector<std::pair<std::string, int>> ranked(counts.begin(), counts.end());
    std::stable_sort(ranked.begin(), ranked.end(), [](auto &a, auto &b) { return a.second > b.second; });
    return ranked.size();
}
