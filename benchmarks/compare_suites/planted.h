// Each benchmark does its work ten times an iteration. With ROUNDS=11 in the environment every eighth
// benchmark does it eleven times: a real slowdown of 10%, labelled "planted" in the results.
#pragma once
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <initializer_list>
#include <string>

inline int registered = 0;

// `prepare(size)` returns the work to time.
template <class Prepare>
void add(const char* name, std::initializer_list<int> sizes, Prepare prepare) {
  for (int size : sizes) {
    const bool planted = registered++ % 8 == 3;
    const char* wanted = std::getenv("ROUNDS");
    const int rounds = planted && wanted ? std::atoi(wanted) : 10;
    benchmark::RegisterBenchmark(name, [=](benchmark::State& state) {
      auto work = prepare(size);
      for (auto _ : state) {
        for (int round = 0; round < rounds; ++round) {
          auto result = work();
          benchmark::DoNotOptimize(result);
          benchmark::ClobberMemory();
        }
      }
      if (planted) state.SetLabel("planted");
    })->Arg(size);
  }
}

inline int run(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
