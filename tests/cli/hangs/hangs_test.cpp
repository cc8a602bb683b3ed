// `run` and `snapshot` on programs that hang, and on programs that only seem to.
#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <map>

#include "base/file.h"
#include "base/format.h"
#include "support/command.h"

namespace culprit::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Words = std::vector<std::string>;

const Setting kSetting{.environment = {"LD_LIBRARY_PATH=" CULPRIT_BUILD_DIR "/simulator"}};

int marked_line(const std::string& name, const std::string& file = "hanging.cpp") {
  const std::string source = read_file(CULPRIT_TEST_DIR "/" + file, 1 << 20);
  return static_cast<int>(std::ranges::count(source.substr(0, source.find(" AT " + name + "\n")), '\n')) + 1;
}

Outcome run_with_kill(const Words& program) {
  Words words = {"--hang-timeout", "1", "--on-hang=kill", "--"};
  words.insert(words.end(), program.begin(), program.end());
  return run_culprit("run", words, kSetting);
}

Words severities_of(const nlohmann::json& report) {
  Words severities;
  for (const nlohmann::json& finding : report.at("findings")) severities.push_back(finding.at("severity"));
  return severities;
}

void expect_one_hang(const nlohmann::json& report, int line, const std::string& words) {
  ASSERT_EQ(report.at("findings").size(), 1) << report.at("findings").dump(1).substr(0, 3000);
  const nlohmann::json& finding = report["findings"][0];
  EXPECT_EQ(finding["cause"], "hang");
  EXPECT_THAT(finding.value("message", ""), HasSubstr(words));
  EXPECT_EQ(finding.at("location").value("line", 0), line);
}

// Runs a shell script in which $CULPRIT, $HANGING and a folder $DIR are set.
class Script : public ::testing::Test {
 protected:
  Outcome run(const std::string& script) const {
    Setting setting = kSetting;
    setting.environment.insert(setting.environment.end(),
                               {"CULPRIT=" CULPRIT_BINARY, "HANGING=" CULPRIT_HANGING, "DIR=" + folder_.path()});
    return run_program({"bash", "-c", script}, setting);
  }

  nlohmann::json report(const std::string& name) const { return keep_report(read_file(folder_ / name, 1 << 26)); }

  ScopedFolder folder_;
};

struct HangCase {
  std::string name;
  std::string words;
  std::string shown;  // besides the message
};

void PrintTo(const HangCase& entry, std::ostream* out) { *out << entry.name; }

class Hang : public ::testing::TestWithParam<HangCase> {};

TEST_P(Hang, IsNamedAtItsLineAndItsTwinIsSilent) {
  const auto& [name, words, shown] = GetParam();
  const Outcome faulty = run_with_kill({CULPRIT_HANGING, name});
  EXPECT_EQ(faulty.status, 124) << faulty.err;
  expect_one_hang(faulty.report, marked_line(name), words);
  EXPECT_THAT(severities_of(faulty.report), ElementsAre("error"));
  EXPECT_THAT(faulty.err, HasSubstr(shown));
  EXPECT_EQ(faulty.err.find("culprit: error: "), faulty.err.rfind("culprit: error: ")) << faulty.err;
  const Outcome twin = run_with_kill({CULPRIT_HANGING, name, "fixed"});
  EXPECT_EQ(twin.status, 0) << twin.err;
  EXPECT_THAT(severities_of(twin.report), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(
    Cases, Hang,
    ::testing::Values(
        HangCase{"endless_kernel", "the kernel endless does not end", "thread 1 waits in cuStreamSynchronize"},
        HangCase{"polled_behind_event", "endless", "thread 1 polls with cuStreamQuery"},
        HangCase{"host_function_needs_lock", "a host function needs a lock", "a mutex that thread 1 holds"},
        HangCase{"value_never_written", "a value that is never written", "a wait for the value 7"},
        HangCase{"locks_in_both_orders", "2 threads wait for each other's locks", "a mutex that thread 2 holds"},
        HangCase{"join_with_write_lock", "joins a thread that waits for it", "a read-write lock that thread 1 holds"},
        HangCase{"owner_has_ended", "a mutex whose owner has ended", "owner_has_ended()"},
        HangCase{"lost_notification", "every thread is blocked", "thread 1 waits to be woken"},
        HangCase{"rank_skips_collective", "rank 0 waits in ncclAllReduce, which rank 1 never entered", "rank 1 sleeps"},
        HangCase{"rank_exits", "for rank 1, which ended without entering it", "rank 1 exited with status 3"},
        HangCase{"different_collectives", "rank 1 called ncclBroadcast where rank 0 called ncclAllReduce",
                 "ncclBroadcast #1 (8 x float32, root 0)"},
        HangCase{"both_receive", "ranks 0-1 both wait in ncclRecv", "ncclRecv (8 x float32, peer 0), pending for"}),
    [](const auto& entry) { return entry.param.name; });

class NoHang : public ::testing::TestWithParam<std::string> {};

TEST_P(NoHang, RunsToItsEndUnharmed) {
  const Outcome outcome = run_with_kill({CULPRIT_HANGING, GetParam()});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(severities_of(outcome.report), IsEmpty()) << outcome.err;
}

INSTANTIATE_TEST_SUITE_P(Cases, NoHang,
                         ::testing::Values("slow_kernels", "slow_host_function", "computes_for_a_waiting_thread",
                                           "rank_waits_for_busy_rank", "worker_waits_for_sleeping_parent",
                                           "idle_server",
#ifndef __aarch64__
                                           "epoll_without_pause",
#endif
                                           "stopped_while_waiting"),
                         [](const auto& entry) { return entry.param; });

TEST(Stall, ThatClearsEndsAsANote) {
  const Outcome outcome = run_culprit("run", {"--hang-timeout", "1", CULPRIT_HANGING, "one_long_kernel"}, kSetting);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("error: the kernel slow does not end"));
  EXPECT_THAT(outcome.err, HasSubstr("ended by itself"));
  expect_one_hang(outcome.report, marked_line("one_long_kernel"), "ended by itself");
  EXPECT_THAT(severities_of(outcome.report), ElementsAre("note"));
}

TEST(Stall, OfTheGilIsADeadlockAtItsPythonLine) {
  if (run_program({"python3", "-c", "import ctypes"}).status != 0) GTEST_SKIP() << "python3 with ctypes is missing";
  const Outcome faulty = run_with_kill({"python3", CULPRIT_TEST_DIR "/gil.py"});
  expect_one_hang(faulty.report, marked_line("gil", "gil.py"), "holds the GIL");
  EXPECT_THAT(faulty.err, HasSubstr("waits for the GIL, which thread 1 holds"));
  EXPECT_EQ(run_with_kill({"python3", CULPRIT_TEST_DIR "/gil.py", "fixed"}).status, 0);
}

TEST(Stall, OfPythonIsNeitherALoopOfShortCallsNorAWaitForATimer) {
  if (run_program({"python3", "-c", "import ctypes"}).status != 0) GTEST_SKIP() << "python3 with ctypes is missing";
  std::map<std::string, std::future<Outcome>> outcomes;
  for (const char* name : {"stuck", "for_loop", "while_loop", "woken", "timer", "alarm"}) {
    outcomes[name] = std::async(std::launch::async, run_with_kill,
                                Words{"python3", CULPRIT_TEST_DIR "/waits.py", CULPRIT_MPI, name});
  }
  expect_one_hang(outcomes.extract("stuck").mapped().get().report, marked_line("stuck", "waits.py"), "MPI_Barrier");
  for (auto& [name, future] : outcomes) {
    const Outcome outcome = future.get();
    EXPECT_EQ(outcome.status, 0) << name;
    EXPECT_THAT(severities_of(outcome.report), IsEmpty()) << name << outcome.err;
  }
}

TEST(Stall, OptionsRefuseWhatIsNoTime) {
  for (const char* value : {"-1", "nan", "soon", "1e99"}) {
    const Outcome outcome = run_program({CULPRIT_BINARY, "run", strfmt("--hang-timeout={}", value), "true"});
    EXPECT_EQ(outcome.status, 125);
    EXPECT_THAT(outcome.err, HasSubstr("is not a number of seconds"));
  }
}

TEST_F(Script, AHangIsSavedAtOnceAndOutlivesSigkill) {
  const Outcome outcome = run(R"sh(
    "$CULPRIT" run --hang-timeout 0.5 --json "$DIR/end.json" sh -c 'echo $$ >"$DIR/pid"; exec "$HANGING" endless_kernel' &
    until grep -qs '"hang"' "$DIR/end.json"; do kill -0 $! || exit; sleep 0.05; done
    cp "$DIR/end.json" "$DIR/early.json"
    kill -KILL "$(cat "$DIR/pid")"
    wait $!)sh");
  EXPECT_EQ(outcome.status, 128 + SIGKILL);
  expect_one_hang(report("early.json"), marked_line("endless_kernel"), "does not end");
  expect_one_hang(report("end.json"), marked_line("endless_kernel"), "does not end");
}

TEST_F(Script, AJobThatIsKilledBeforeTheTimeOutGetsTheDiagnosisUnlessThatIsOff) {
  run(R"sh(
    timeout 12 "$CULPRIT" run --json "$DIR/term.json" "$HANGING" endless_kernel &
    timeout -s ABRT --foreground 12 "$CULPRIT" run --json "$DIR/abort.json" "$HANGING" endless_kernel &
    timeout 12 "$CULPRIT" run --hang-timeout 0 --json "$DIR/off.json" "$HANGING" endless_kernel &
    timeout 12 "$CULPRIT" run --json "$DIR/host.json" "$HANGING" lost_notification &
    wait)sh");
  expect_one_hang(report("term.json"), marked_line("endless_kernel"), "does not end");
  EXPECT_THAT(report("term.json")["findings"][0]["evidence"].dump(), HasSubstr("was ended by SIGTERM"));
  expect_one_hang(report("abort.json"), marked_line("endless_kernel"), "does not end");
  EXPECT_THAT(severities_of(report("off.json")), IsEmpty());
  EXPECT_THAT(severities_of(report("host.json")), IsEmpty());
}

TEST_F(Script, ASuppressedHangEndsNoJob) {
  folder_.write("known.supp", "hang function:one_long_kernel\n");
  const Outcome outcome = run(
      R"sh("$CULPRIT" run --hang-timeout 1 --on-hang=kill --suppressions "$DIR/known.supp" "$HANGING" one_long_kernel)sh");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("1 suppressed"));
}

TEST_F(Script, SnapshotNamesADeadlockOfPlainMutexesAndLeavesItRunning) {
  const Outcome outcome = run(R"sh(
    "$HANGING" locks_in_both_orders & pid=$!
    until [ "$(grep -l '^State:.S' /proc/$pid/task/*/status | wc -l)" = 2 ]; do sleep 0.05; done; sleep 0.2
    "$CULPRIT" snapshot --duration 0.4 --json "$DIR/a.json" --html "$DIR/a.html" --markdown "$DIR/a.md" $pid
    status=$?
    grep -h '^State\|^TracerPid' /proc/$pid/task/*/status >&2
    kill $pid; exit $status)sh");
  if (contains(outcome.err, "ptrace_scope")) GTEST_SKIP() << outcome.err;
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  expect_one_hang(report("a.json"), marked_line("locks_in_both_orders"), "deadlock");
  EXPECT_EQ(report("a.json")["findings"][0]["certainty"], "proven");
  EXPECT_THAT(outcome.err, HasSubstr("State:\tS (sleeping)\nTracerPid:\t0\nState:\tS (sleeping)\nTracerPid:\t0\n"));
  for (const char* name : {"a.html", "a.md"})
    EXPECT_THAT(read_file(folder_ / name, 1 << 24), HasSubstr("(hanging): waits for a mutex that thread 1 holds"));
}

TEST_F(Script, SnapshotOfALauncherHasItsRanksAndOfARankOnlyThat) {
  const Outcome outcome = run(R"sh(
    cd "$DIR"
    sh -c 'RANK=0 sh -c "sleep 60 & echo \$! >worker; wait" & echo $! >first
           sleep 60 & echo $! >other
           RANK=1 "$HANGING" locks_in_both_orders & echo $! >second; wait' & launcher=$!
    until [ -s worker ] && [ -s second ] && [ "$(grep -l '^State:.S' /proc/$(cat second)/task/*/status | wc -l)" = 2 ]
    do sleep 0.05; done; sleep 0.2
    "$CULPRIT" snapshot --duration 0.4 --json a.json $launcher
    "$CULPRIT" snapshot --duration 0.4 --json b.json $(cat first)
    kill $(cat worker other second))sh");
  if (contains(outcome.err, "ptrace_scope")) GTEST_SKIP() << outcome.err;
  expect_one_hang(report("a.json"), marked_line("locks_in_both_orders"), "deadlock");
  EXPECT_EQ(report("a.json")["processes"].size(), 4);
  EXPECT_EQ(report("b.json")["processes"].size(), 1);
}

// As in a Slurm script, whose number the program's children inherit.
TEST_F(Script, RanksThatShareANumberGetTheirOwnFromNccl) {
  for (const std::string name : {"rank_skips_collective", "rank_exits"}) {
    const Outcome outcome = run("name=" + name + R"sh(
      cd "$DIR"
      SLURM_PROCID=0 "$CULPRIT" run --hang-timeout 1 --on-hang=kill --report-dir $name --json a.json "$HANGING" $name
      "$CULPRIT" triage --json b.json $name >&2; ls $name | cut -d. -f1)sh");
    EXPECT_EQ(outcome.out, "rank0\nrank1\n");
    for (const char* file : {"a.json", "b.json"}) expect_one_hang(report(file), marked_line(name), " rank 1");
    EXPECT_EQ(report("b.json")["groups"][0]["ranks"], nlohmann::json({1}));
  }
}

// The second node of a job, whose launcher has the node's number. Rank 3 is rank 2's parent, and still a rank.
TEST_F(Script, ALauncherAndItsHelpersAreNoRanks) {
  if (run_program({"python3", "-c", "import ctypes"}).status != 0) GTEST_SKIP() << "python3 with ctypes is missing";
  const Outcome outcome = run("export MPI=" CULPRIT_MPI R"sh(
    cd "$DIR"
    cat >train.py <<EOF
import ctypes, glob, os, time
barrier = ctypes.CDLL(os.environ["MPI"]).MPI_Barrier
# On a busy machine, one rank may start more than the timeout after the other.
os.mkdir("started" + os.environ["RANK"])
while len(glob.glob("started*")) < 2: time.sleep(0.01)
barrier(60000)
EOF
    for name in SLURM_PROCID RANK; do
      rm -rf started*
      env $name=1 "$CULPRIT" run --hang-timeout 1 --on-hang=kill --report-dir $name --json $name.json \
        bash -c '(RANK=2 LOCAL_RANK=0 python3 train.py & RANK=3 LOCAL_RANK=1 exec python3 train.py) | cat'
      ls $name | grep ^rank | cut -d. -f1
    done)sh");
  EXPECT_EQ(outcome.out, "rank2\nrank3\nrank2\nrank3\n");
  for (const char* name : {"SLURM_PROCID.json", "RANK.json"})
    expect_one_hang(report(name), 6, "ranks 2-3 wait in MPI_Barrier, and nothing is known of ranks 0-1");
}

// From outside, a collective that does not end looks like any other kernel.
TEST_F(Script, SnapshotNamesTheRankThatDoesNotWaitForItsGpu) {
  const Outcome outcome = run(R"sh(
    cd "$DIR"
    RANK=0 "$HANGING" endless_kernel & first=$!
    RANK=1 sleep 60 & second=$!
    "$HANGING" endless_kernel & plain=$!
    sleep 1
    "$CULPRIT" snapshot --duration 0.4 --json a.json $first $second
    "$CULPRIT" snapshot --duration 0.4 --json b.json $plain $second
    kill $first $second $plain)sh");
  if (contains(outcome.err, "ptrace_scope")) GTEST_SKIP() << outcome.err;
  EXPECT_EQ(report("a.json")["findings"][0]["message"],
            "rank 0 waits in cuStreamSynchronize, which rank 1 never entered");
  EXPECT_EQ(report("a.json")["findings"][0]["certainty"], "possible");
  EXPECT_EQ(report("b.json")["findings"][0]["message"], "cuStreamSynchronize does not return");
}

TEST_F(Script, SnapshotAsksTheSupervisorWhichKnowsTheKernel) {
  const Outcome outcome = run(R"sh(
    "$CULPRIT" run --hang-timeout 0 sh -c 'echo $$ >"$DIR/pid"; exec "$HANGING" endless_kernel' 2>/dev/null & supervisor=$!
    until [ -s "$DIR/pid" ] && "$CULPRIT" snapshot --duration 0.4 --json "$DIR/a.json" "$(cat "$DIR/pid")" | grep 'not end'
    do kill -0 $supervisor || exit; done
    "$CULPRIT" snapshot --duration 0.4 --json "$DIR/b.json" $supervisor
    kill $supervisor && wait $supervisor)sh");
  EXPECT_EQ(outcome.status, 128 + SIGTERM) << outcome.err;
  expect_one_hang(report("a.json"), marked_line("endless_kernel"), "the kernel endless does not end");
  expect_one_hang(report("b.json"), marked_line("endless_kernel"), "the kernel endless does not end");
}

TEST_F(Script, SnapshotOf200ThreadsFoldsThemAndPausesNoneForASecond) {
  const Outcome outcome = run(R"sh(
    mkfifo "$DIR/in"
    "$HANGING" many_threads <"$DIR/in" >"$DIR/out" & pid=$!
    exec 3>"$DIR/in"
    until [ -s "$DIR/out" ]; do sleep 0.05; done
    "$CULPRIT" snapshot --duration 0.4 --json "$DIR/a.json" $pid
    status=$?
    exec 3>&-
    wait $pid && exit $status)sh");
  if (contains(outcome.err, "ptrace_scope")) GTEST_SKIP() << outcome.err;
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("threads 2-200 (hanging): waits to be woken"));
  EXPECT_THAT(outcome.out, HasSubstr("no hang found in 1 process"));
  EXPECT_EQ(report("a.json")["processes"][0]["threads"].size(), 201);
  EXPECT_LT(std::stod(read_file(folder_ / "out", 100).substr(std::string_view("ready").size())), 1);
}

TEST_F(Script, ThreadsAreNumberedFromTheOldestWhenTheirIdsWrap) {
  const Outcome outcome = run(R"sh(
    wrap_soon='echo $(($(cat /proc/sys/kernel/pid_max) - 100)) >/proc/sys/kernel/ns_last_pid'
    alone='unshare --map-root-user --pid --fork --mount-proc bash -c'
    $alone "$wrap_soon" || exit 77
    $alone "$wrap_soon"'
      mkfifo "$DIR/in" "$DIR/out"
      "$HANGING" many_threads <"$DIR/in" >"$DIR/out" & pid=$!
      exec 3>"$DIR/in" 4<"$DIR/out"
      read -r <&4
      "$CULPRIT" snapshot --duration 0.4 $pid')sh");
  if (outcome.status == 77 || contains(outcome.err, "ptrace_scope")) GTEST_SKIP() << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("threads 2-200 (hanging): waits to be woken")) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("thread 201 (hanging)"));
}

TEST_F(Script, SnapshotSaysWhatIsWrongWithAProcess) {
  const Outcome missing = run_program({CULPRIT_BINARY, "snapshot", "2147483647"});
  EXPECT_EQ(missing.status, 2);
  EXPECT_EQ(missing.err, "culprit: there is no process 2147483647\n");
  EXPECT_EQ(run_program({CULPRIT_BINARY, "snapshot", "0"}).status, 2);
  if (geteuid() != 0 || run_program({"setpriv", "--version"}).status != 0) GTEST_SKIP() << "needs root and setpriv";
  const Outcome refused = run(R"sh(
    sleep 60 & pid=$!
    cp "$CULPRIT" "$DIR/culprit" && chmod 755 "$DIR"
    setpriv --reuid 65534 --regid 65534 --clear-groups "$DIR/culprit" snapshot $pid
    status=$?
    kill $pid; exit $status)sh");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("Run culprit as that user, or with sudo"));
}

}  // namespace
}  // namespace culprit::testing
