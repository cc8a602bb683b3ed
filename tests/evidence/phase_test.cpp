#include "evidence/phase.h"

#include <gtest/gtest.h>

namespace culprit {
namespace {

Phase phase_of_names(std::initializer_list<const char*> functions) {
  Stack stack;
  for (const char* function : functions) stack.push_back({.function = function});
  return phase_of(stack);
}

TEST(Phase, FollowsTheOuterFrames) {
  EXPECT_EQ(phase_of_names({"step()", "main"}), Phase::Main);
  EXPECT_EQ(phase_of_names({"Pool::~Pool()", "__run_exit_handlers", "exit", "main"}), Phase::Exit);
  EXPECT_EQ(phase_of_names({"Pool::~Pool()", "__cxa_finalize"}), Phase::Exit);
  EXPECT_EQ(phase_of_names({"Pool::Pool()", "call_init.part.0"}), Phase::BeforeMain);
  EXPECT_EQ(phase_of_names({"Pool::Pool()", "`dynamic initializer for 'pool''()"}), Phase::BeforeMain);
  EXPECT_EQ(phase_of_names({"Pool::Pool()", "_dl_init", "dlopen@@GLIBC_2.34", "main"}), Phase::Loading);
  EXPECT_EQ(phase_of_names({"__cxa_finalize", "_dl_close_worker", "main"}), Phase::Unloading);
}

// From 3.13 on, Py_FinalizeEx leaves no frame.
TEST(Phase, PythonsShutdownIsPartOfExit) {
  for (const char* name : {"Py_FinalizeEx", "_Py_Finalize", "_Py_Finalize.constprop.0"}) {
    EXPECT_EQ(phase_of_names({"finalize_modules", name, "Py_RunMain"}), Phase::Exit) << name;
  }
}

TEST(Phase, AWorkerCannotTell) { EXPECT_EQ(phase_of_names({"step()", "start_thread", "clone"}), Phase::Unknown); }

TEST(Phase, PythonFunctionsNamedLikeTheCLibraryDoNotCount) {
  EXPECT_EQ(phase_of({{.function = "exit", .python = true}}), Phase::Unknown);
}

TEST(Phase, AStrippedLoaderAtTheRootMeansStartUp) {
  EXPECT_EQ(phase_of({{.function = "setup"}, {.module = "/lib64/ld-linux-x86-64.so.2"}}), Phase::BeforeMain);
}

}  // namespace
}  // namespace culprit
