#include "render/text.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "base/format.h"
#include "render/html.h"
#include "samples.h"

namespace culprit {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(Text, ADeepStackFitsAScreenAndKeepsTheBlamedLine) {
  Report report = sample("run");
  Stack& stack = report.findings[0].sites[0].stack;
  for (int i = 0; i < 200; ++i) {
    stack.insert(stack.begin(), {.function = strfmt("inner{}", i), .module = "/opt/libthirdparty.so"});
    stack.push_back({.function = strfmt("outer{}", i), .file = "b.cu", .line = i + 1});
  }
  const std::string text = render_text(report);
  EXPECT_LE(std::ranges::count(text, '\n'), 30);
  EXPECT_THAT(text, HasSubstr("142 |   cudaEventRecord(stop);"));
  EXPECT_THAT(render_text(report, {.verbose = true}), HasSubstr("outer199"));
}

TEST(Text, AStackWithNoFrameOfTheUsersIsNotFoldedAway) {
  const Stack stack = {{.function = "cuLaunchKernel", .module = "/usr/lib/libcuda.so.1", .offset = 0x20}};
  EXPECT_THAT(render_text({.findings = {{.sites = {{.stack = stack}}}}}),
              HasSubstr("cuLaunchKernel()  libcuda.so.1+0x20"));
}

TEST(Text, AFrameworksDeepAllocationStackNamesItsLibraries) {
  Stack stack(3, {.module = "/usr/lib/libcudart.so.13", .offset = 0x20});
  stack.resize(32, {.function = "at::empty", .module = "/lib/site-packages/torch/lib/libtorch_cuda.so"});
  EXPECT_THAT(render_text({.findings = {{.sites = {{}, {.stack = stack}}}}}),
              HasSubstr("... 32 frames in libcudart.so.13, libtorch_cuda.so\n"));
}

TEST(Text, ExtensionModulesFoldIntoTheirPackage) {
  const Stack stack = {{.module = "/env/site-packages/cupy/cuda/function.cpython-312-x86_64-linux-gnu.so"},
                       {.module = "/env/site-packages/cupy/_core/_kernel.abi3.so"},
                       {.function = "PyNumber_InPlaceAdd", .module = "/usr/bin/python3.12"},
                       {.function = "step", .file = "train.py", .line = 7, .python = true}};
  EXPECT_THAT(render_text({.findings = {{.sites = {{.stack = stack}}}}}),
              HasSubstr("... 3 frames in cupy, python3.12\n"));
}

TEST(Text, ANoteOfARunIsBrief) {
  Report report = sample("run");
  report.findings.resize(1);
  report.findings[0].severity = Severity::Note;
  EXPECT_THAT(render_text(report), ::testing::AllOf(HasSubstr("To suppress"), Not(HasSubstr("142 |"))));
  EXPECT_THAT(render_text(report, {.verbose = true}), HasSubstr("142 |"));
}

TEST(Text, TheLayerNeverShows) {
  EXPECT_THAT(render_text(sample("run"), {.verbose = true}), Not(HasSubstr("libculprit")));
}

TEST(Text, AKilledProcessShowsItsLastCalls) {
  Report report = sample("run");
  report.findings.clear();
  report.processes[0].identity.signal = SIGKILL;
  EXPECT_THAT(render_text(report), HasSubstr("was killed by SIGKILL"));
  EXPECT_THAT(render_text(report), HasSubstr("cuLaunchKernel(segment_s1), cuEventRecord"));
}

TEST(Text, SaysWhenThereIsNothing) {
  EXPECT_EQ(render_text({.command = Command::Explain}), "culprit: no crash found\n");
  EXPECT_EQ(render_text({.coverage = {.driver_calls = 9, .processes = 2}}),
            "culprit: no errors in 2 processes; 9 driver calls checked\n");
}

TEST(Text, ScatteredRanksDoNotBuryTheVerdict) {
  Report report{.command = Command::Triage, .groups = {{.message = "it broke", .count = 500}}};
  for (int rank = 0; rank < 1000; rank += 2) report.groups[0].ranks.push_back(rank);
  EXPECT_THAT(render_text(report), ::testing::StartsWith("culprit: 500 ranks failed: it broke\n"));
  EXPECT_THAT(render_text(report, {.verbose = true}), HasSubstr("996,998"));
}

TEST(Html, TheMapOfAHugeJobIsBoundedAndKeepsTheFailure) {
  const std::string page = render_html({.groups = {{.count = 1, .ranks = {2000000000}}}, .clean_ranks = {0}});
  EXPECT_LT(page.size(), 400000U);
  EXPECT_THAT(page, HasSubstr("-2000000000: group 1"));
}

}  // namespace
}  // namespace culprit
