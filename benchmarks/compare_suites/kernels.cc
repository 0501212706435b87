// 40 benchmarks of arithmetic over arrays.
#include <cmath>
#include <cstdint>
#include <vector>

#include "planted.h"

static std::vector<float> wave(int size) {
  std::vector<float> values(size);
  for (int i = 0; i < size; ++i) values[i] = std::sin(i * 0.7f);
  return values;
}

int main(int argc, char** argv) {
  add("matmul", {8, 16, 24, 32, 48}, [](int n) {
    return [a = wave(n * n), c = wave(n * n), n]() mutable {
      for (int i = 0; i < n; ++i)
        for (int j = 0; j < n; ++j) {
          float sum = 0;
          for (int k = 0; k < n; ++k) sum += a[i * n + k] * a[k * n + j];
          c[i * n + j] = sum;
        }
      return c.data();
    };
  });
  add("transpose", {16, 32, 64, 128, 200}, [](int n) {
    return [a = wave(n * n), b = wave(n * n), n]() mutable {
      for (int i = 0; i < n; ++i)
        for (int j = 0; j < n; ++j) b[j * n + i] = a[i * n + j];
      return b.data();
    };
  });
  add("stencil", {256, 1024, 4096, 16384, 65536}, [](int n) {
    return [a = wave(n), b = wave(n), n]() mutable {
      for (int i = 1; i < n - 1; ++i) b[i] = 0.25f * a[i - 1] + 0.5f * a[i] + 0.25f * a[i + 1];
      return b.data();
    };
  });
  add("tanh", {16, 64, 256, 1024, 4096}, [](int n) {
    return [a = wave(n), b = wave(n), n]() mutable {
      for (int i = 0; i < n; ++i) b[i] = std::tanh(a[i]);
      return b.data();
    };
  });
  add("histogram", {256, 1024, 4096, 16384, 65536}, [](int n) {
    return [a = wave(n), bins = std::vector<unsigned>(257)]() mutable {
      for (float value : a) ++bins[int(value * 128) + 128];
      return bins.data();
    };
  });
  add("crc", {16, 64, 256, 1024, 4096}, [](int n) {
    return [n, crc = std::uint32_t(1)]() mutable {
      for (int i = 0; i < n * 8; ++i) crc = crc >> 1 ^ (0xEDB88320u & -(crc & 1));
      return crc;
    };
  });
  add("norm", {128, 512, 2048, 8192, 32768}, [](int n) {
    return [a = wave(n)] {
      double sum = 0;
      for (float value : a) sum += value * value;
      return std::sqrt(sum);
    };
  });
  add("filter", {128, 512, 2048, 8192, 32768}, [](int n) {
    return [a = wave(n), b = wave(n)]() mutable {
      int kept = 0;
      for (float value : a)
        if (value > 0.3f) b[kept++] = value;
      return kept;
    };
  });
  return run(argc, argv);
}
