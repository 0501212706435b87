// 40 benchmarks that allocate, branch and chase pointers.
#include <algorithm>
#include <list>
#include <map>
#include <numeric>
#include <queue>
#include <random>
#include <sstream>
#include <unordered_map>
#include <vector>

#include "planted.h"

static std::vector<int> shuffled(int size) {
  std::vector<int> keys(size);
  std::iota(keys.begin(), keys.end(), 0);
  std::shuffle(keys.begin(), keys.end(), std::mt19937(size));
  return keys;
}

int main(int argc, char** argv) {
  add("map_insert", {16, 64, 256, 1024}, [](int n) {
    return [keys = shuffled(n)] {
      std::map<int, int> map;
      for (int key : keys) map[key] = key;
      return map.size();
    };
  });
  add("hash_insert", {16, 128, 512, 2048}, [](int n) {
    return [keys = shuffled(n)] {
      std::unordered_map<int, int> map;
      for (int key : keys) map[key] = key;
      return map.size();
    };
  });
  add("list_build", {16, 128, 512, 4096}, [](int n) {
    return [n] { return std::list<int>(n, 1).back(); };
  });
  add("heap", {32, 128, 512, 2048}, [](int n) {
    return [keys = shuffled(n)] {
      std::priority_queue<int> heap(keys.begin(), keys.end());
      while (heap.size() > 1) heap.pop();
      return heap.top();
    };
  });
  add("bisect", {64, 1024, 16384, 262144}, [](int n) {
    std::vector<int> sorted(n);
    std::iota(sorted.begin(), sorted.end(), 0);
    return [sorted, n] {
      long total = 0;
      for (long i = 0; i < 256; ++i) total += *std::lower_bound(sorted.begin(), sorted.end(), i * 7919 % n);
      return total;
    };
  });
  add("chase", {256, 4096, 32768, 131072}, [](int n) {
    std::vector<int> order = shuffled(n), next(n);
    for (int i = 0; i < n; ++i) next[order[i]] = order[(i + 1) % n];
    return [next, at = 0]() mutable {
      for (int i = 0; i < 2048; ++i) at = next[at];
      return at;
    };
  });
  add("format", {4, 16, 64, 256}, [](int n) {
    return [n] {
      std::ostringstream text;
      for (int i = 0; i < n; ++i) text << i * 0.37 << ' ';
      return text.str().size();
    };
  });
  add("append", {16, 256, 2048, 16384}, [](int n) {
    return [n] {
      std::string text;
      for (int i = 0; i < n; ++i) text += char('a' + i % 26);
      return text.back();
    };
  });
  add("select", {64, 256, 1024, 8192}, [](int n) {
    return [keys = shuffled(n), n] {
      auto copy = keys;
      std::nth_element(copy.begin(), copy.begin() + n / 2, copy.end());
      return copy[n / 2];
    };
  });
  add("grow", {16, 256, 4096, 32768}, [](int n) {
    return [n] {
      std::vector<long> values;
      for (int i = 0; i < n; ++i) values.push_back(i);
      return values.back();
    };
  });
  return run(argc, argv);
}
