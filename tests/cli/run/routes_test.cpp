// Every way to the driver leads through the layer, and to the driver that the program would have loaded.
#include <filesystem>

#include "cli/run/run_support.h"

namespace culprit::testing {
namespace {

void expect_checked(const Outcome& outcome, const std::string& driver) {
  const std::string home = " in " + driver + "; one address 1\n";
  EXPECT_EQ(outcome.out, "cuInit" + home + "cuCtxGetCurrent" + home + "lacks 1; future 42\n");
  EXPECT_THAT(alarms_of(outcome), ::testing::ElementsAre("stale-handle")) << outcome.err;
}

TEST(Routes, DlopenByAnyNameWithDlsymOrGetProcAddress) {
  for (const std::string& name :
       {std::string("libcuda.so.1"), std::string("libcuda.so"), kSimulator + "/libcuda.so.1"}) {
    for (const char* way : {"dlsym", "lookup"}) {
      expect_checked(run_simulated({kPrograms + "routes", name, way}), kSimulator + "/" + std::string(base_name(name)));
    }
  }
}

TEST(Routes, RpathAndAChildsOwnLibraryPath) {
  const ScopedFolder folder;
  std::filesystem::copy_file(kSimulator + "/libcuda.so.1", folder / "libcuda.so.1");
  const std::string own_path = "LD_LIBRARY_PATH=" + folder.path();
  expect_checked(run_simulated({"env", own_path, kPrograms + "routes", "libcuda.so.1", "dlsym"}),
                 folder / "libcuda.so.1");
  expect_checked(run_simulated({"env", own_path, kPrograms + "routes_with_rpath", "libcuda.so.1", "dlsym"}),
                 kSimulator + "/libcuda.so.1");
}

TEST(Routes, WithNoDriverTheProgramSeesNoneAndTheReportSaysSo) {
  const std::vector<std::string> words = {kPrograms + "routes", "libcuda.so.1", "dlsym"};
  if (run_program(words).out != "no driver\n") GTEST_SKIP() << "this machine has a driver";
  const Outcome outcome = run_culprit("run", words);
  EXPECT_EQ(outcome.out, "no driver\n");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("nothing was checked"));
}

TEST(Routes, AChildWithAClearedEnvironmentIsAGapAndNoAlarm) {
  const Outcome outcome = run_simulated({"env", "-i", kLibraryPath, kPrograms + "habits", "pass_arguments"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(gaps_of(outcome), HasSubstr("habits loaded the CUDA driver after LD_PRELOAD"));
}

TEST(Routes, AnotherPreloadedLibraryStaysFirst) {
  const std::string other = kPrograms + "libcrashing_library.so";
  EXPECT_THAT(
      run_simulated({"printenv", "LD_PRELOAD"}, {"LD_PRELOAD=" + other, "ASAN_OPTIONS=verify_asan_link_order=0"}).out,
      ::testing::StartsWith(other + ":"));
}

TEST(Routes, AMovedTreeWorksUnlessOthersCanWriteToIt) {
  namespace fs = std::filesystem;
  const ScopedFolder folder;
  const std::string tree = folder / "a tree: moved";
  fs::create_directories(tree + "/bin");
  fs::create_directories(tree + "/lib");
  fs::copy(CULPRIT_BINARY, tree + "/bin");
  fs::copy(CULPRIT_BUILD_DIR "/lib/culprit", tree + "/lib/culprit");
  const auto run = [&] {
    return run_program({tree + "/bin/culprit", "run", CULPRIT_BUILD_DIR "/examples/pipeline"},
                       {.environment = {kLibraryPath}});
  };
  EXPECT_THAT(run().err, HasSubstr("[stale-handle, proven]"));
  // A stranger's folder above the tree is refused, except in a rootless container, which hides whose it is.
  if (chown(folder.path().c_str(), 12345, 12345) == 0) {
    fs::permissions(folder.path(), fs::perms::others_exec, fs::perm_options::add);
    EXPECT_EQ(run().status, 125);
    const auto contained = [](const std::string& script) {
      return run_program({"unshare", "-r", "sh", "-c", script}).status;
    };
    EXPECT_EQ(contained("'" + tree + "/bin/culprit' run true"), contained("true"));
    ASSERT_EQ(chown(folder.path().c_str(), geteuid(), getegid()), 0);
  }
  fs::permissions(tree + "/lib", fs::perms::others_write, fs::perm_options::add);
  const Outcome refused = run();
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(refused.err, HasSubstr("another user can write to " + tree + "/lib."));
}

}  // namespace
}  // namespace culprit::testing
