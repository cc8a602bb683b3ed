// `run --report-dir` under a real launcher and on bad disks, and `triage` on what it leaves.
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/format.h"
#include "support/command.h"

namespace culprit::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using Words = std::vector<std::string>;

const Setting kSetting{.environment = {"LD_LIBRARY_PATH=" CULPRIT_BUILD_DIR "/simulator", "OMPI_ALLOW_RUN_AS_ROOT=1",
                                       "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"}};

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Job : public ::testing::Test {
 protected:
  Words under_culprit() const { return {CULPRIT_BINARY, "run", "--report-dir", reports_, "--"}; }

  ScopedFolder folder_;
  std::string reports_ = folder_ / "reports";
};

class MpiJob : public Job {
 protected:
  void SetUp() override {
#ifdef CULPRIT_MPI_JOB
    program_ = CULPRIT_MPI_JOB;
#endif
    if (program_.empty() || run_program({"mpirun", "--version"}).status != 0)
      GTEST_SKIP() << "Open MPI is not installed";
  }

  static Words mpirun() {
    return {"mpirun", "-n",  "8",     "--oversubscribe",    "--mca", "btl",   "self,tcp",           "--mca",
            "pml",    "ob1", "--mca", "btl_tcp_if_include", "lo",    "--mca", "oob_tcp_if_include", "lo"};
  }

  void expect_rank_5_first() const {
    const int line = line_of("CRASH");
    for (const auto& entry : std::filesystem::directory_iterator(reports_)) {
      if (entry.path().extension() != ".json") continue;
      const nlohmann::json process = keep_report(read_file(entry.path(), 1 << 24))["processes"][0];
      EXPECT_FALSE(process.value("host", "").empty());
      EXPECT_GT(process.value("end_time", 0.0), process.value("start_time", 0.0));
      EXPECT_EQ(process.value("device", -1), process.value("rank", 0) % 2);
    }
    const Outcome triage = run_culprit("triage", {reports_});
    EXPECT_EQ(triage.status, 1);
    EXPECT_THAT(triage.out, StartsWith(strfmt("culprit: rank 5 failed first at mpi_job.cpp:{}: ", line)));
    EXPECT_THAT(triage.out, HasSubstr("1 failure and 7 victims"));
    EXPECT_THAT(triage.out, HasSubstr("were in cuStreamSynchronize"));
    EXPECT_EQ(triage.report["groups"][0]["cause"], "stale-handle");
    EXPECT_THAT(triage.report["groups"][0]["ranks"], ElementsAre(5));
    EXPECT_EQ(triage.report["findings"][0]["location"]["line"], line);
  }

  static int line_of(const std::string& mark) {
    const std::string source = read_file(CULPRIT_TEST_DIR "/mpi_job.cpp", 1 << 20);
    return static_cast<int>(std::ranges::count(source.substr(0, source.find("// " + mark)), '\n')) + 1;
  }

  static void expect_rank_5_stalled(const Outcome& outcome) {
    const nlohmann::json& finding = outcome.report.at("findings").at(0);
    EXPECT_EQ(finding["message"], "ranks 0-4,6-7 wait in MPI_Allreduce, which rank 5 never entered");
    EXPECT_EQ(finding["location"]["line"], line_of("WAITING"));
    EXPECT_THAT(outcome.out + outcome.err, HasSubstr("rank 5 sleeps"));
    EXPECT_THAT(outcome.out + outcome.err, HasSubstr(strfmt("mpi_job.cpp:{}", line_of("ASLEEP"))));
  }

  std::string program_;
};

TEST_F(MpiJob, TriageNamesTheOneRankOfEightThatCrashed) {
  const Outcome job = run_program(mpirun() + under_culprit() + Words{program_, "5"}, kSetting);
  EXPECT_NE(job.status, 0);
  EXPECT_THAT(job.err, HasSubstr("culprit: error: "));
  EXPECT_EQ(job.err.find("culprit: error: "), job.err.rfind("culprit: error: ")) << job.err;
  expect_rank_5_first();
}

TEST_F(MpiJob, RanksThatOnlySigkillStopsStillSayWhatTheyWereDoing) {
  EXPECT_NE(run_program(mpirun() + under_culprit() + Words{program_, "5", "deaf"}, kSetting).status, 0);
  expect_rank_5_first();
}

TEST_F(MpiJob, CulpritAroundTheLauncherGivesTheSameAnswer) {
  EXPECT_NE(run_program(under_culprit() + mpirun() + Words{program_, "5"}, kSetting).status, 0);
  expect_rank_5_first();
}

// The time-out leaves room for MPI_Init, in which eight ranks on a small machine also wait for each other.
const Words kKillAtHang = {"--hang-timeout", "5", "--on-hang=kill"};

TEST_F(MpiJob, TriageNamesTheOneRankOfEightThatStalled) {
  const Words culprit = Words{CULPRIT_BINARY, "run", "--report-dir", reports_} + kKillAtHang;
  const Outcome job = run_program(mpirun() + culprit + Words{program_, "5", "stall"}, kSetting);
  EXPECT_NE(job.status, 0);
  EXPECT_THAT(job.err, HasSubstr("`culprit triage " + reports_ + "` names the rank"));
  const Outcome triage = run_culprit("triage", {reports_});
  EXPECT_EQ(triage.status, 1);
  EXPECT_THAT(triage.out, StartsWith("culprit: the job hangs on rank 5: "));
  EXPECT_THAT(triage.out, HasSubstr("victim  ranks 0-4,6-7"));
  expect_rank_5_stalled(triage);
}

TEST_F(MpiJob, CulpritAroundTheLauncherNamesTheStalledRankItself) {
  const Outcome job = run_culprit("run", kKillAtHang + mpirun() + Words{program_, "5", "stall"}, kSetting);
  EXPECT_EQ(job.status, 124);
  expect_rank_5_stalled(job);
}

TEST_F(MpiJob, CleanRanksPrintNothing) {
  const Outcome job = run_program(mpirun() + under_culprit() + Words{program_}, kSetting);
  EXPECT_EQ(job.status, 0);
  EXPECT_THAT(job.out + job.err, ::testing::Not(HasSubstr("culprit")));
  const Outcome triage = run_culprit("triage", {reports_});
  EXPECT_EQ(triage.status, 0);
  EXPECT_THAT(triage.report["clean_ranks"], ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
}

// srun with PMIx sends SIGKILL, to culprit too, the moment that one rank is gone.
TEST_F(Job, ARankSavesItsStateBeforeAnotherOnItsHostIsKnownToBeDead) {
  const std::string script = R"sh(
    RANK=0 "$@" --wait "$0/ready" &
    until [ -s "$0/ready" ]; do kill -0 $! || exit; sleep 0.02; done
    RANK=1 "$@" --crash
    kill -KILL $! "$(cat "$0/ready")")sh";
  const Outcome job =
      run_program(Words{"sh", "-c", script, folder_.path()} + under_culprit() + Words{CULPRIT_PLAIN_JOB}, kSetting);
  EXPECT_EQ(job.err.find("culprit: error: "), job.err.rfind("culprit: error: ")) << job.err;
  const Outcome triage = run_culprit("triage", {reports_});
  EXPECT_THAT(triage.out, StartsWith("culprit: rank 1 failed first at plain_job.cpp:"));
  EXPECT_THAT(triage.out, HasSubstr("victim  rank 0\n"));
  EXPECT_THAT(triage.out, HasSubstr("1 was in cuStreamSynchronize"));
}

// A launcher's SIGKILL may come at any moment after its warnings.
TEST_F(Job, AWarningNeverTakesASavedStallOutOfTheReport) {
  const std::string script = R"sh(
    RANK=0 "$@" --wait "$0/ready" &
    until grep -qs '"stall"' "$0"/reports/*.json; do kill -0 $! || exit; touch -c "$0/reports"; sleep 0.05; done
    for warning in $(seq 200); do touch "$0/reports"; grep -c '"stall"' "$0"/reports/*.json; done | sort -u
    kill -KILL $! "$(cat "$0/ready")")sh";
  const Words culprit = {CULPRIT_BINARY, "run", "--report-dir", reports_, "--hang-timeout", "1"};
  const Words words = Words{"sh", "-c", script, folder_.path()} + culprit + Words{CULPRIT_PLAIN_JOB};
  EXPECT_EQ(run_program(words, kSetting).out, "1\n");
}

class BadDisk : public Job {
 protected:
  // Mounts a file system of one page on the report folder, for this command alone.
  Outcome run_on(const std::string& preparation, const Words& words) const {
    const std::string script =
        "mkdir -p \"$0\" && mount -t tmpfs -o size=4k none \"$0\" && " + preparation + " && exec \"$@\"";
    return run_program(Words{"unshare", "--map-root-user", "--mount", "sh", "-c", script, reports_} + words, kSetting);
  }

  void expect_nothing_lost(const std::string& preparation, const std::string& reason) const {
    if (const Outcome probe = run_on(preparation, {"true"}); probe.status != 0) {
      GTEST_SKIP() << "cannot mount a private file system: " << probe.err;
    }
    const Words faulty = {CULPRIT_BUILD_DIR "/examples/pipeline"};
    for (const Words& program : {faulty, faulty + Words{"clean"}, Words{"sh", "-c", "exit 3"}}) {
      const Outcome good = run_program(Words{CULPRIT_BINARY, "run"} + program, kSetting);
      const Outcome bad = run_on(preparation, under_culprit() + program);
      EXPECT_EQ(std::pair(bad.status, bad.signal), std::pair(good.status, good.signal));
      EXPECT_THAT(bad.err, StartsWith("culprit: cannot write " + reports_));
      EXPECT_THAT(bad.err, HasSubstr(reason));
      EXPECT_THAT(bad.err, HasSubstr(good.err.substr(0, good.err.find('\n'))));
    }
  }
};

TEST_F(BadDisk, AFullOneIsNamedAndCostsNeitherReportNorStatus) {
  expect_nothing_lost("fallocate -l \"$(getconf PAGESIZE)\" \"$0/filler\"", "No space left on device");
}

TEST_F(BadDisk, AReadOnlyOneIsRefusedBeforeTheProgramStarts) {
  const std::string preparation = "mount -o remount,bind,ro \"$0\"";
  if (run_on(preparation, {"true"}).status != 0) GTEST_SKIP() << "cannot mount a private file system";
  const Outcome outcome = run_on(preparation, under_culprit() + Words{"echo", "started"});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, StartsWith("culprit: cannot write " + reports_));
  EXPECT_THAT(outcome.err, HasSubstr("Read-only file system"));
}

}  // namespace
}  // namespace culprit::testing
