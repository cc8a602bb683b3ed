#include "evidence/names.h"

#include <gtest/gtest.h>

#include "evidence/stack.h"

namespace culprit {
namespace {

TEST(Names, SourceNameDropsVersionAndStreamSuffixes) {
  EXPECT_EQ(source_name("cuMemcpyHtoDAsync_v2_ptsz"), "cuMemcpyHtoDAsync");
  EXPECT_EQ(source_name("cudaFree@libcudart.so.12"), "cudaFree");
  EXPECT_EQ(source_name("cudaEventRecord"), "cudaEventRecord");
}

TEST(Names, BareNameKeepsOnlyTheQualifiedName) {
  EXPECT_EQ(bare_name("void mesh::fill<float, 3>(float*, std::vector<int> const&) const"), "mesh::fill");
  EXPECT_EQ(bare_name("(anonymous namespace)::Pool::~Pool()"), "Pool::~Pool");
  EXPECT_EQ(bare_name("Stage::operator()(int) const"), "Stage::operator()");
  EXPECT_EQ(bare_name("step(int) [clone .cold]"), "step");
  EXPECT_EQ(bare_name("<unknown>"), "<unknown>");
}

TEST(Names, ApiNamesNeedAPrefixAndACapital) {
  for (const char* name : {"cuInit", "cudaMalloc", "cublasLtMatmul", "nvmlInit_v2"}) EXPECT_TRUE(is_api_name(name));
  for (const char* name : {"cuda_init", "current", "cudbgMain", "my::cudaHelper"}) EXPECT_FALSE(is_api_name(name));
}

TEST(Names, DemanglesOnlyWhatIsMangledAndOfSaneLength) {
  EXPECT_EQ(demangled("_Z4stepi"), "step(int)");
  EXPECT_EQ(demangled("i"), "i");
  const std::string huge = "_Z1f" + std::string(100000, 'P') + "i";
  EXPECT_EQ(demangled(huge), huge);
}

}  // namespace
}  // namespace culprit
