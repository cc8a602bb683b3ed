// culprit leaves a program as it is under hard conditions, and says so when it could not see.
#include <csignal>
#include <filesystem>

#include "cli/run/run_support.h"

namespace culprit::testing {
namespace {

using ::testing::ElementsAre;

Outcome run_steps(std::vector<std::string> steps) {
  steps.insert(steps.begin(), kPrograms + "hardships");
  return run_simulated(steps);
}

TEST(Hardships, AProgramWithASanitizerStaysClean) {
  for (const char* name : {"threads_with_tsan", "threads_with_static_asan"}) {
    if (run_program({"env", kLibraryPath, kPrograms + name}).status != 0) GTEST_SKIP() << name << " does not run here";
    const Outcome outcome = run_simulated({kPrograms + name});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_GT(outcome.report["coverage"]["driver_calls"], 0);
  }
}

// A sanitizer would intercept them.
TEST(Hardships, TheLayerImportsNoStringFunction) {
  const Outcome imports =
      run_program({"nm", "-D", "--undefined-only", CULPRIT_BUILD_DIR "/lib/culprit/libculprit_layer.so"});
  if (imports.status != 0) GTEST_SKIP() << "nm is not installed";
  EXPECT_THAT(imports.out, HasSubstr(" mmap"));
  EXPECT_THAT(imports.out, Not(::testing::ContainsRegex(" (mem[a-z]+|str(n?len|n?cmp|r?chr|str|n?cpy)|realpath)")));
}

TEST(Hardships, AnIgnoredSignalNeitherEndsAWaitNorMakesItEndless) {
#ifdef __aarch64__
  GTEST_SKIP() << "a tracer cannot restart these calls on aarch64";
#endif
  for (const char* step : {"epoll", "sigtimedwait", "recv", "handler"}) EXPECT_EQ(run_steps({step}).status, 0) << step;
}

TEST(Hardships, AProgramThatIsOutOfDescriptorsIsStillChecked) {
  for (const char* step : {"no_descriptor", "one_descriptor"}) {
    for (const Outcome& outcome : {run_steps({"start", step, "misuse"}), run_steps({step, "start", "misuse"})}) {
      EXPECT_THAT(alarms_of(outcome), ElementsAre("stale-handle")) << step << outcome.err;
      EXPECT_EQ(outcome.report["coverage"]["processes"], 1);
    }
  }
}

TEST(Hardships, AProcessThatCannotReachCulpritIsNotCalledClean) {
  for (const Outcome& outcome :
       {run_steps({"start", "forbid_descriptors", "misuse"}), run_steps({"forbid_descriptors", "start"})}) {
    EXPECT_THAT(gaps_of(outcome), HasSubstr("reach culprit"));
    EXPECT_EQ(outcome.report["coverage"].value("unchecked_processes", 0), 1);
    EXPECT_THAT(outcome.err, Not(HasSubstr("no errors")));
  }
}

TEST(Hardships, ACrashWithoutAJournalIsStillAnError) {
  const Outcome outcome = run_steps({"little_address_space", "start", "misuse"});
  EXPECT_EQ(outcome.signal, SIGSEGV);
  EXPECT_THAT(outcome.err, HasSubstr("culprit: error: "));
  EXPECT_THAT(gaps_of(outcome), HasSubstr("ulimit -v"));
}

TEST(Hardships, AFindingKeepsItsLineAfterThousandsOfLibraryLoads) {
  const ScopedFolder folder;
  for (const char* name : {"libfirst.so", "libsecond.so"})
    std::filesystem::copy(kPrograms + "liblate_plugin.so", folder / name);
  const Outcome outcome = run_culprit("run", {kPrograms + "hardships", "start", "many_libraries"},
                                      {.environment = {kLibraryPath + ":" + folder.path()}});
  EXPECT_EQ(outcome.report["findings"].at(0)["location"]["module"], kPrograms + "liblate_plugin.so");
  EXPECT_EQ(place_of(outcome.report["findings"].at(0)), "late_plugin.cpp:7");
  EXPECT_THAT(outcome.err, HasSubstr("late_plugin.cpp:5"));
  EXPECT_THAT(gaps_of(outcome), HasSubstr("Libraries were loaded more than"));
}

TEST(Hardships, ACallAfterABurstAndAPauseHasItsTrueTime) {
  const Outcome outcome = run_steps({"start", "pause"});
  std::map<std::string, double> times;
  for (const auto& site : outcome.report["findings"].at(0)["sites"]) times[site["role"]] = site["time"];
  EXPECT_GT(times.at("destroyed") - times.at("created"), 0.9) << outcome.err;
}

TEST(Hardships, AStackAfterABurstHasTheLibraryThatAnotherThreadLoaded) {
  const ScopedFolder folder;
  std::filesystem::copy(kPrograms + "liblate_plugin.so", folder / "libfirst.so");
  const Outcome outcome = run_culprit("run", {kPrograms + "hardships", "start", "other_thread_loads"},
                                      {.environment = {kLibraryPath + ":" + folder.path()}});
  const auto& sites = outcome.report["findings"].at(0)["sites"];
  ASSERT_EQ(sites.size(), 3) << outcome.err;
  for (const auto& site : sites) EXPECT_EQ(site["stack"].at(0)["module"], kPrograms + "liblate_plugin.so");
}

TEST(Hardships, ACallThatWasLeftByLongjmpIsOverAndLaterOnesAreChecked) {
  const Outcome left = run_steps({"start", "jump_out"});
  EXPECT_EQ(left.status, 0);
  EXPECT_THAT(left.report["findings"], IsEmpty()) << left.err;
  EXPECT_THAT(alarms_of(run_steps({"start", "jump_out", "misuse"})), ElementsAre("stale-handle"));
  EXPECT_THAT(alarms_of(run_steps({"start", "jump_within"})), ElementsAre("stale-handle"));
}

TEST(Hardships, AChildOfARawCloneHasAJournalOfItsOwn) {
  const Outcome outcome = run_steps({"start", "clone"});
  const nlohmann::json& processes = outcome.report["processes"];
  ASSERT_EQ(processes.size(), 2) << outcome.err;
  EXPECT_THAT(processes[0]["threads"].dump(), HasSubstr("cuEventDestroy"));
  EXPECT_THAT(processes[1]["threads"].dump(), Not(HasSubstr("cuEventDestroy")));
  for (const nlohmann::json& finding : outcome.report["findings"]) EXPECT_EQ(finding["pid"], processes[0]["pid"]);
}

TEST(Hardships, AStaticLibrarysOwnDestructorIsNotTheUsersMistake) {
  EXPECT_THAT(run_simulated({kPrograms + "with_static_library"}).report["findings"], IsEmpty());
  EXPECT_THAT(alarms_of(run_simulated({kPrograms + "with_static_library", "own"})), ElementsAre("exit-order"));
}

TEST(Summary, NeverSaysNoErrorsOfAFailureAfterAFailedCall) {
  const Outcome failed = run_steps({"start", "bad_call", "fail"});
  EXPECT_EQ(failed.status, 3);
  EXPECT_THAT(failed.err, HasSubstr("cuStreamEndCapture"));
  EXPECT_THAT(failed.err, Not(HasSubstr("no errors")));
  EXPECT_THAT(run_simulated({kPrograms + "hardships", "start"}, {"SIMULATED_INIT_ERROR=3"}).err,
              ::testing::ContainsRegex("note: .*NOT_INITIALIZED.*culprit: a failure of unknown cause"));
  EXPECT_THAT(run_steps({"start", "bad_call"}).err, HasSubstr("culprit: no errors"));
  EXPECT_THAT(run_steps({"start", "fail"}).err, HasSubstr("culprit: no errors"));
}

TEST(Summary, ARefusalOfCuInitThatIsNoStartUpErrorIsStillExplained) {
  const Outcome outcome = run_simulated({kPrograms + "hardships", "start"}, {"SIMULATED_INIT_ERROR=801"});
  EXPECT_THAT(outcome.err, HasSubstr("culprit: error: "));
}

TEST(Summary, NeverSaysNoErrorsOfACrashWhoseFindingIsSuppressed) {
  const ScopedFolder folder;
  const Outcome outcome = run_simulated(
      {"--suppressions", folder.write("s", "not-cuda function:*\n"), kPrograms + "faults", "plain_null_pointer"});
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("culprit: a crash in 1 process.*1 suppressed"));
}

}  // namespace
}  // namespace culprit::testing
