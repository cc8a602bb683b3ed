// The simulated cuBLASLt, whose product has more arguments than a call's record holds.
#include <initializer_list>

#include "cuda_api.h"

int cublasLtCreate(BlasLt* blas) {
  static int state = 0;
  return *blas = reinterpret_cast<BlasLt>(&state), 0;
}

int cublasLtMatmul(BlasLt, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h,
                   uint64_t i, uint64_t j, uint64_t k, uint64_t l, uint64_t m, uint64_t n, uint64_t o, Stream stream) {
  constexpr int kInvalidValue = 7;
  uint64_t position = 1;
  for (const uint64_t value : {b, c, d, e, f, g, h, i, j, k, l, m, n, o}) {
    if (value != ++position) return kInvalidValue;
  }
  return cuStreamSynchronize(stream);
}
